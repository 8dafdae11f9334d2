#include "compiler/analysis/safety/accesses.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/analysis/safety/searches.h"
#include "compiler/ir/queries.h"
#include "compiler/ir/traverse.h"

namespace ndk::safety {
namespace {

using ir::Expr;
using ir::Stmt;
using ir::StmtKind;

/// Deeper expressions and conditions count as unknown, which bounds the cost of all that follows.
constexpr int kMaxExprDepth = 128;
constexpr int kMaxRegionDepth = 96;
/// Each costs questions to the solver, and a generated kernel may have thousands.
constexpr int kMaxPlainLoops = 64;

bool isBareExit(const ir::Block& block) {
  return block.size() == 1 && block[0].kind == StmtKind::Exit;
}

/// For each label, when the code leaves through it.
using Exits = std::map<int, Expr>;

/// True if the threads of a GPU might share an item: it has a nest, or a local too large for
/// registers.
bool mayShareItems(const ir::Kernel& kernel) {
  constexpr std::int64_t kMostBytesInRegisters = 512;
  return anyStmt(kernel.body, [&](const Stmt& stmt) {
    if (stmt.kind != StmtKind::Allocate) return kernel.nestOf(stmt) != 0;
    const std::optional<std::int64_t> bytes = constantBytes(kernel[stmt.array]);
    return !bytes || *bytes > kMostBytesInRegisters;
  });
}

class Walker {
 public:
  explicit Walker(const ir::Kernel& kernel) : kernel_(kernel), context_(*kernel.context) {}

  Accesses run() {
    const Region* region = &result_.regions.emplace_back();
    for (const ir::Axis& axis : kernel_.axes) {
      Loop loop{axis.index, axis.begin, axis.end, axis.step};
      region = &result_.regions.emplace_back(Region{region, region->depth + 1, {}, loop});
    }
    const auto isSerial = [](const ir::Axis& axis) { return axis.marking == ir::Marking::Serial; };
    if (std::ranges::all_of(kernel_.axes, isSerial) || mayShareItems(kernel_))
      plainLoopsLeft_ = kMaxPlainLoops;
    walk(kernel_.body, region);
    return std::move(result_);
  }

 private:
  Exits walk(const ir::Block& block, const Region* region) {
    Exits exits;
    for (const Stmt& stmt : block) {
      const Exits own = walk(stmt, region);
      if (own.empty()) continue;
      merge(exits, own, ~anyOf(exits));
      region = under(region, ~anyOf(own));
    }
    return exits;
  }

  Exits walk(const Stmt& stmt, const Region* region) {
    if (stmt.isAccess()) record(stmt, region);
    switch (stmt.kind) {
      case StmtKind::Let: bind(stmt.results[0], stmt.operands[0]); return {};
      case StmtKind::Assign: bind(stmt.target, stmt.operands[0]); return {};
      case StmtKind::Allocate: result_.allocations[stmt.array] = {&stmt, region}; return {};
      case StmtKind::Assert:
        if (kernel_[stmt.site].isAboutSizes)
          result_.sizeChecks.push_back(occurrenceOf(stmt, region));
        return {};
      case StmtKind::If: return walkBranch(stmt, region);
      case StmtKind::For:
      case StmtKind::Loop: return walkLoop(stmt, region);
      case StmtKind::Scope: return walkScope(stmt, region);
      case StmtKind::Exit: return {{stmt.label, context_.boolean(true)}};
      default: return {};
    }
  }

  Occurrence occurrenceOf(const Stmt& stmt, const Region* region) {
    Occurrence occurrence{&stmt, region};
    ir::ExprSet seen;
    const auto note = [&](Expr node) {
      if (node.op() == ir::Op::Variable && resolve(node) != node)
        occurrence.values[node] = resolve(node);
    };
    anyStmt(stmt, [&](const Stmt& inner) {
      forEachUse(inner, [&](Expr use) { forEachNode(use, seen, note); });
      return false;
    });
    return occurrence;
  }

  void record(const Stmt& stmt, const Region* region) {
    Access access{&stmt, region, {}, ++position_};
    for (const Expr index : stmt.indices) access.indices.push_back(resolve(index));
    if (!stmt.results.empty()) definitions_[stmt.results[0]] = valueRead(access);
    if (stmt.kind == StmtKind::Store) result_.stores.push_back(access);
    result_.all.push_back(std::move(access));
  }

  /// Two reads of one element of a read-only array give one value.
  Expr valueRead(const Access& access) {
    const ir::Array& array = kernel_[access.array()];
    const Expr name = access.stmt->results[0];
    if (array.isOutput || array.space == ir::Space::Local || kernel_[access.stmt->site].modes)
      return unknownLike(name);
    std::vector<std::uint32_t> key{static_cast<std::uint32_t>(access.array())};
    for (const Expr index : access.indices) key.push_back(index.id());
    Expr& value = reads_[key];
    if (!value) value = withinContents(unknownLike(name), array);
    return value;
  }

  /// Shows the prover that an element of a table lies between its least and its greatest. That
  /// holds after a failed check too, which reads element 0 of a table instead.
  Expr withinContents(Expr value, const ir::Array& array) {
    if (array.space != ir::Space::Constant || !isInteger(array.type) || array.contents.empty())
      return value;
    const auto [entry, isNew] = extremes_.try_emplace(&array);
    auto& [least, greatest] = entry->second;
    for (const Bits bits : isNew ? array.contents : std::span<const Bits>()) {
      const Expr element = context_.constant(array.type, bits);
      least = least ? min(least, element) : element;
      greatest = greatest ? max(greatest, element) : element;
    }
    return min(max(value, least), greatest);
  }

  /// Any value that `variable` can have in `loop` or after it. It has bounds if the loop only ever
  /// sets it to an index, as a search does.
  Expr anyValueOf(Expr variable, Expr initial, const Stmt& loop) {
    const Stmt* source = loopOfIndexIn(loop, variable);
    if (source == nullptr) return unknownLike(variable);
    const Expr start = convert(initial, DType::Int64);
    const Expr least = min(start, source->operands[0]),
               greatest = max(start, source->operands[1] - 1);
    const Expr value = context_.variable(variable.name(), DType::Int64);
    return limited(convert(min(max(value, least), greatest), variable.type()));
  }

  Exits walkBranch(const Stmt& stmt, const Region* region) {
    const Expr condition = resolve(stmt.operands[0]);
    const Region* then = under(region, condition);
    const Region* otherwise = under(region, ~condition);
    const std::size_t firstStore = result_.stores.size();

    const std::vector<Expr> targets = ir::assignedBy(stmt);
    ir::ExprMap thenValues;
    for (const Expr target : targets) thenValues[target] = current_.at(target);
    const Exits thenExits = walk(stmt.body, then);
    for (const Expr target : targets) std::swap(thenValues[target], current_[target]);
    const Exits otherExits = walk(stmt.otherwise, otherwise);

    const bool thenLeaves = anyOf(thenExits).is(1), otherLeaves = anyOf(otherExits).is(1);
    for (const Expr target : targets) {
      if (thenLeaves) break;
      const Expr a = thenValues.at(target), b = current_.at(target);
      current_[target] = otherLeaves ? a : limited(ir::select(condition, a, b));
    }
    addCommonStores(firstStore, then, otherwise, region);
    Exits exits;
    merge(exits, thenExits, condition);
    merge(exits, otherExits, ~condition);
    return exits;
  }

  void addCommonStores(std::size_t first, const Region* then, const Region* otherwise,
                       const Region* region) {
    std::vector<Access> inThen, common;
    for (const Access& store : std::span(result_.stores).subspan(first)) {
      if (store.region == then) inThen.push_back(store);
      const auto isSame = [&](const Access& other) {
        return other.array() == store.array() && other.indices == store.indices;
      };
      if (store.region == otherwise && std::ranges::any_of(inThen, isSame)) {
        common.push_back({store.stmt, region, store.indices, ++position_});
      }
    }
    result_.stores.insert(result_.stores.end(), common.begin(), common.end());
  }

  Exits walkLoop(const Stmt& stmt, const Region* region) {
    const int nest = kernel_.nestOf(stmt), outer = nest_;
    if (nest == 0 ? stmt.kind == StmtKind::For && outer == 0 && plainLoopsLeft_-- > 0
                  : nest != outer)
      result_.loops.push_back(occurrenceOf(stmt, region));
    nest_ = nest != 0 ? nest : outer;
    Exits exits = walkIterations(stmt, region);
    nest_ = outer;
    return exits;
  }

  Exits walkIterations(const Stmt& stmt, const Region* region) {
    Region& inner = result_.regions.emplace_back(Region{region, region->depth + 1, {}, Loop()});
    Loop& loop = *inner.loop;
    if (stmt.kind == StmtKind::For) {
      loop.begin = resolve(stmt.operands[0]);
      loop.end = resolve(stmt.operands[1]);
      loop.step = resolve(stmt.operands[2]);
      loop.isOrdered =
          kernel_.nestOf(stmt) == 0 || kernel_[stmt.site].marking == ir::Marking::Serial;
    }
    loop.firstId = unknownCondition().id();
    if (loop.begin) loop.index = definitions_[stmt.results[0]] = unknownLike(stmt.results[0]);

    const std::vector<Expr> targets = ir::assignedBy(stmt);
    std::vector<Carried> carried;
    for (const Expr target : targets) {
      carried.push_back({unknownLike(target), current_.at(target)});
      const Expr bounded = anyValueOf(target, carried.back().initial, stmt);
      current_[target] = bounded.op() == ir::Op::Variable ? carried.back().value : bounded;
    }
    if (!loop.index) loop.test = leadingTest(stmt.body);
    Exits exits = walk(stmt.body, &inner);
    loop.repeats = ~anyOf(exits);
    loop.mayStopEarly = !exits.empty() && loop.repeats != loop.test;
    for (std::size_t i = 0; i < targets.size(); ++i) {
      const Expr after = anyValueOf(targets[i], carried[i].initial, stmt);
      carried[i].next = std::exchange(current_[targets[i]], after);
      if (isInteger(after.type()) && after.op() == ir::Op::Variable)
        loop.carried.push_back(carried[i]);
    }
    for (auto& exit : exits) exit.second = unknownCondition();
    return exits;
  }

  Expr leadingTest(const ir::Block& body) {
    for (const Stmt& stmt : body) {
      if (stmt.kind == StmtKind::If && isBareExit(stmt.body)) return ~resolve(stmt.operands[0]);
      if (stmt.kind == StmtKind::If && isBareExit(stmt.otherwise)) return resolve(stmt.operands[0]);
      if (stmt.kind != StmtKind::Let) break;
      bind(stmt.results[0], stmt.operands[0]);
    }
    return {};
  }

  Exits walkScope(const Stmt& stmt, const Region* region) {
    Exits exits = walk(stmt.body, region);
    if (exits.erase(stmt.label) > 0) {
      for (const Expr target : ir::assignedBy(stmt)) current_[target] = unknownLike(target);
    }
    return exits;
  }

  void bind(Expr variable, Expr value) {
    const bool matters = isIntegral(value.type()) || value.isLaunchInvariant();
    const Expr known = matters ? resolve(value) : unknownLike(variable);
    (variable.isMutable() ? current_ : definitions_)[variable] = known;
  }

  Expr resolve(Expr expr) {
    ir::ExprMap seen;
    return resolve(expr, seen);
  }

  Expr resolve(Expr expr, ir::ExprMap& seen) {
    if (expr.isLaunchInvariant()) return expr;
    if (expr.op() == ir::Op::Variable) {
      const ir::ExprMap& values = expr.isMutable() ? current_ : definitions_;
      const auto found = values.find(expr);
      return found == values.end() ? expr : found->second;
    }
    if (const auto found = seen.find(expr); found != seen.end()) return found->second;
    std::array<Expr, 3> operands;
    const std::size_t count = expr.operands().size();
    for (std::size_t i = 0; i < count; ++i) operands.at(i) = resolve(expr[i], seen);
    return seen[expr] = limited(ir::rebuild(expr, {operands.data(), count}));
  }

  Expr limited(Expr expr) {
    return expr.depth() <= kMaxExprDepth ? expr : context_.variable("value", expr.type());
  }
  Expr unknownLike(Expr variable) { return context_.variable(variable.name(), variable.type()); }
  Expr unknownCondition() { return context_.variable("unknown", DType::Bool); }

  const Region* under(const Region* region, Expr condition) {
    if (region->depth >= kMaxRegionDepth && region->condition) {
      region = region->parent;
      condition = unknownCondition();
    }
    return &result_.regions.emplace_back(Region{region, region->depth + 1, condition});
  }

  Expr anyOf(const Exits& exits) {
    Expr any = context_.boolean(false);
    for (const auto& exit : exits) any = any | exit.second;
    return limited(any);
  }

  void merge(Exits& exits, const Exits& more, Expr condition) {
    for (const auto& [label, when] : more) {
      Expr& known = exits.emplace(label, context_.boolean(false)).first->second;
      known = limited(known | (condition & when));
    }
  }

  const ir::Kernel& kernel_;
  ir::Context& context_;
  Accesses result_;
  ir::ExprMap definitions_;
  ir::ExprMap current_;  ///< The values of the mutable variables.
  std::map<std::vector<std::uint32_t>, Expr> reads_;
  std::map<const ir::Array*, std::pair<Expr, Expr>> extremes_;
  std::size_t position_ = 0;
  int nest_ = 0;  ///< The innermost that is open.
  int plainLoopsLeft_ = 0;
};

}  // namespace

Expr hasIteration(const Loop& loop) {
  if (!loop.index) return {};
  const Expr up = lt(0, loop.step) & lt(loop.begin, loop.end);
  return up | (lt(loop.step, 0) & lt(loop.end, loop.begin));
}

bool Region::encloses(const Region& other) const {
  const Region* at = &other;
  while (at->depth > depth) at = at->parent;
  return at == this;
}

std::vector<const Region*> Region::path() const {
  std::vector<const Region*> regions;
  for (const Region* at = this; at->parent != nullptr; at = at->parent) regions.push_back(at);
  std::ranges::reverse(regions);
  return regions;
}

bool Access::isAccumulation() const {
  return is(StmtKind::Accumulate) ||
         (is(StmtKind::Atomic) && stmt->results.empty() && stmt->combine <= ir::Combine::Xor);
}

Accesses collectAccesses(const ir::Kernel& kernel) { return Walker(kernel).run(); }

}  // namespace ndk::safety
