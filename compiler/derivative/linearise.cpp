#include "compiler/derivative/linearise.h"

#include <algorithm>

#include "compiler/derivative/activity.h"
#include "compiler/derivative/liveness.h"
#include "compiler/derivative/rules.h"
#include "compiler/ir/whole_arrays.h"

namespace ndk::derivative {
namespace {

using namespace ir;

class Lineariser {
 public:
  explicit Lineariser(Draft& draft) : draft_(draft), activity_(draft), range_(draft.range) {}

  void run() {
    Block start;
    for (const ArrayId input : draft_.inputs) {
      draft_.inputTangents.push_back(tangentOf(input));
      if (!draft_[input].shape.empty() || !activity_.isActive(input)) continue;
      const Expr scalar = draft_.context().scalar(static_cast<int>(input), draft_[input].type);
      tangents_[scalar] = draft_.load(draft_.element(tangentOf(input), {}, SiteId::None), start);
    }
    for (const ArrayId output : draft_.outputs) draft_.outputTangents.push_back(tangentOf(output));
    append(start, rewrite(std::move(draft_.kernel.body)));
    Live live{.arrays = {draft_.outputTangents.begin(), draft_.outputTangents.end()}};
    slice(draft_, start, live);
    draft_.kernel.body = std::move(start);
    for (const auto& [unknown, range] : fromBits_) {
      if (!live.variables.contains(unknown)) continue;
      throw Refusal{range, "a float is made from the bits of another, which have no derivative",
                    "use `ldexp`, `frexp`, `copysign` or a conversion"};
    }
  }

 private:
  ArrayId tangentOf(ArrayId array) {
    const auto [entry, isNew] = arrays_.try_emplace(array);
    if (!isNew) return entry->second;
    const Array primal = draft_[array];
    entry->second = draft_.addLocal("d" + primal.name, computeTypeOf(primal.type), primal.shape);
    draft_[entry->second].declaration = primal.declaration;
    draft_.linearArrays.insert(entry->second);
    return entry->second;
  }

  Expr newTangent(Expr primal) {
    Context& context = draft_.context();
    const std::string name = "d" + (primal.op() == Op::Variable ? primal.name() : "");
    const Type type = computeTypeOf(primal.type());
    const Expr tangent = primal.op() == Op::Variable && primal.isMutable()
                             ? context.mutableVariable(name, type)
                             : context.variable(name, type);
    draft_.linearVariables.insert(tangent);
    return tangents_[primal] = tangent;
  }

  Expr tangentOf(Expr node) {
    if (!hasDerivative(node.type()) || !activity_.isActive(node)) return {};
    if (const auto found = tangents_.find(node); found != tangents_.end()) return found->second;
    if (node.operands().empty()) return {};
    // A float from bits gets a tangent that nothing declares. If that ends up live, `run` refuses.
    if (isInteger(node[0].type()) || node.op() == Op::Bitcast)
      return fromBits_.emplace_back(newTangent(node), range_).first;
    std::vector<Expr> operands;
    for (const Expr operand : node.operands()) operands.push_back(tangentOf(operand));
    return tangents_[node] = derivative::tangentOf(node, operands);
  }

  /// The tangent of `value` as it is now, or 0.
  Expr tangentNow(Expr value, Block& out) {
    const Expr tangent = tangentOf(value);
    return tangent ? draft_.freeze(tangent, out)
                   : draft_.context().integer(0, computeTypeOf(value.type()));
  }

  bool hasTangent(Expr variable) {
    return hasDerivative(variable.type()) && activity_.isActive(variable);
  }
  bool hasTangent(ArrayId array) {
    return hasDerivative(draft_[array].type) && activity_.isActive(array);
  }

  Block rewrite(Block block) {
    Block out;
    for (Stmt& stmt : block) {
      if (stmt.site != SiteId::None) range_ = draft_[stmt.site].range;
      for (Expr& index : stmt.indices) index = draft_.freeze(index, out);
      if (stmt.kind == StmtKind::If || stmt.kind == StmtKind::For ||
          stmt.kind == StmtKind::Allocate) {
        for (Expr& operand : stmt.operands) operand = draft_.freeze(operand, out);
      }
      if (!addSwap(stmt, out)) addTangent(stmt, out);
      out.push_back(std::move(stmt));
    }
    return out;
  }

  /// A swap of whole arrays stays one, so that it can exchange their addresses.
  bool addSwap(const Stmt& stmt, Block& out) {
    const std::optional<Stmt> swap = asSwap(draft_.kernel, stmt);
    if (!swap || !hasTangent(swap->array)) return false;
    forEachStmt(out.emplace_back(stmt).body, [&](Stmt& inner) {
      if (!inner.isAccess()) return;
      inner.array = tangentOf(inner.array);
      for (Expr& result : inner.results) result = newTangent(result);
      for (Expr& operand : inner.operands) operand = tangents_.at(operand);
    });
    return true;
  }

  void addTangent(Stmt& stmt, Block& out) {
    switch (stmt.kind) {
      case StmtKind::Let:
        if (hasTangent(stmt.results[0])) addLet(stmt, out);
        break;
      case StmtKind::Assign:
        if (!hasTangent(stmt.target)) break;
        if (const Expr value = tangentNow(stmt.operands[0], out); value != tangentOf(stmt.target))
          out.push_back(makeAssign(tangentOf(stmt.target), value));
        break;
      case StmtKind::Load:
        if (hasTangent(stmt.results[0])) addLoad(stmt, out);
        break;
      case StmtKind::Store:
      case StmtKind::Accumulate:
        if (hasTangent(stmt.array)) addWrite(stmt, out);
        break;
      case StmtKind::Allocate:
        if (hasTangent(stmt.array) && std::ranges::count(draft_.outputs, stmt.array) == 0)
          out.emplace_back(makeAllocate(tangentOf(stmt.array))).operands = stmt.operands;
        break;
      default:
        stmt.body = rewrite(std::move(stmt.body));
        stmt.otherwise = rewrite(std::move(stmt.otherwise));
    }
  }

  void addLet(const Stmt& let, Block& out) {
    if (!let.results[0].isMutable() && !tangentOf(let.operands[0])) return;
    const Expr value = tangentNow(let.operands[0], out);
    out.push_back(makeLet(newTangent(let.results[0]), value));
  }

  Element tangentElement(const Stmt& access) {
    const SiteId site = draft_.copyOf(access.site);
    const ArrayId array = tangentOf(access.array);
    if (std::optional<Modes>& modes = draft_[site].modes; modes && modes->outside)
      modes->outside = draft_.context().integer(0, draft_[array].type);
    return {array, access.indices, site};
  }

  void addLoad(const Stmt& load, Block& out) {
    Expr value = hasTangent(load.array) ? draft_.load(tangentElement(load), out) : Expr();
    const std::optional<Modes> modes = draft_[load.site].modes;
    if (const Expr outside = modes && modes->outside ? tangentOf(modes->outside) : Expr()) {
      Expr isWithin = draft_.context().boolean(true);
      for (std::size_t dim = 0; dim < load.indices.size(); ++dim) {
        if ((*modes)[dim] == Boundary::Constant)
          isWithin = isWithin & isInside(load.indices[dim], draft_[load.array].shape[dim]);
      }
      value =
          select(isWithin, value ? value : draft_.context().integer(0, outside.type()), outside);
    }
    tangents_[load.results[0]] = value;
  }

  void addWrite(const Stmt& write, Block& out) {
    const bool isConstant = !tangentOf(write.operands[0]);
    if (isConstant && write.kind == StmtKind::Accumulate) return;
    const Element element = tangentElement(write);
    if (const auto racer = draft_.racing.extract(write.site))
      draft_.racing[element.site] = {racer.mapped().isStore, isConstant};
    const Expr value = convert(tangentNow(write.operands[0], out), draft_[element.array].type);
    out.push_back(write.kind == StmtKind::Store ? makeStore(element, value)
                                                : makeAccumulate(element, Combine::Add, value));
  }

  Draft& draft_;
  Activity activity_;
  SourceRange range_;  ///< The last place that the source was seen at.
  ExprMap tangents_;
  std::map<ArrayId, ArrayId> arrays_;
  std::vector<std::pair<Expr, SourceRange>> fromBits_;
};

}  // namespace

void linearise(Draft& draft) { Lineariser(draft).run(); }

}  // namespace ndk::derivative
