#include "compiler/derivative/finish.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "compiler/derivative/elements.h"
#include "compiler/derivative/liveness.h"
#include "compiler/ir/queries.h"

namespace ndk::derivative {
namespace {

using namespace ir;

void replaceArray(Draft& draft, ArrayId tangent, ArrayId parameter) {
  const Type type = draft[parameter].type;
  draft.linearArrays.insert(parameter);
  expandStmts(draft.kernel.body, [&](Stmt stmt, Block& out) {
    if (stmt.array != tangent) return out.push_back(std::move(stmt));
    stmt.array = parameter;
    if (std::optional<Modes>& modes = draft[stmt.site].modes; modes && modes->outside)
      modes->outside = convert(modes->outside, type);
    if (stmt.kind == StmtKind::Store) stmt.operands[0] = convert(stmt.operands[0], type);
    if (stmt.kind != StmtKind::Load) return out.push_back(std::move(stmt));
    const Expr value = draft.load(elementOf(stmt), out);
    out.push_back(makeLet(stmt.results[0], convert(value, stmt.results[0].type())));
  });
}

void readScalarInputs(Draft& draft) {
  forEachStmt(draft.kernel.body, [&](Stmt& stmt) {
    if (stmt.kind != StmtKind::Load || !stmt.indices.empty() || !isInput(draft[stmt.array])) return;
    const int number = static_cast<int>(stmt.array);
    if (!draft.signature.parameters[number].isScalarInput()) return;
    stmt = makeLet(stmt.results[0], draft.context().scalar(number, stmt.results[0].type()));
  });
}

Stmt withoutModes(Draft& draft, Stmt write) {
  Modes modes = *draft[write.site].modes;
  Expr exists = draft.context().boolean(true);
  for (std::size_t dim = 0; dim < write.indices.size(); ++dim) {
    const Expr extent = draft[write.array].shape[dim];
    if (modes[dim] == Boundary::Wrap || modes[dim] == Boundary::None) continue;
    if (modes[dim] == Boundary::Constant) {
      exists = exists & isInside(write.indices[dim], extent);
    } else {
      write.indices[dim] = remap(modes[dim], write.indices[dim], extent);
    }
    modes.boundary[dim] = Boundary::None;
  }
  write.site = draft.siteAt(write.site);
  if (std::ranges::count(modes.boundary, Boundary::Wrap) != 0)
    draft[write.site].modes = {modes.boundary};
  return exists.is(1) ? write : makeIf(exists, {std::move(write)});
}

class RaceChecker {
 public:
  explicit RaceChecker(Draft& draft) : draft_(draft) {}

  void run(Block& block) {
    for (Stmt& stmt : std::exchange(block, {})) {
      const bool isNest = draft_.isNest(stmt);
      if (stmt.kind == StmtKind::Allocate) depths_[stmt.array] = nests_.size();
      if (stmt.isAccess()) check(stmt, block);
      if (isNest) nests_.push_back({stmt.results[0], {}});
      run(stmt.body);
      run(stmt.otherwise);
      if (isNest) {
        for (const auto& [array, claims] : nests_.back().claims)
          block.push_back(makeAllocate(claims));
        nests_.pop_back();
      }
      block.push_back(std::move(stmt));
    }
  }

 private:
  struct Axis {
    Expr index;
    std::map<ArrayId, ArrayId> claims;  ///< For each element, the item that has stored to it.
  };

  void check(const Stmt& access, Block& out) {
    const std::size_t depth = depths_[access.array];
    if (depth == nests_.size()) return;
    if (access.isAtomic() && !access.results.empty()) {
      throw Refusal{
          draft_.rangeOf(access),
          "the derivative needs this atomic's result, which depends on the order of the items",
          "hand out slots in a plain loop, as in `if (keep(i)) y(count++) = x(i);`, which is also "
          "fast"};
    }
    if (access.kind != StmtKind::Accumulate && draft_.racing.contains(access.site))
      claim(access, depth, out);
  }

  void claim(const Stmt& access, std::size_t depth, Block& out) {
    constexpr std::int64_t kMixer = 0x1E3779B97F4A7C15;
    const auto [claims, isNew] = nests_[depth].claims.try_emplace(access.array);
    if (isNew) claims->second = draft_.addLocal("writer", Type::Int64, draft_[access.array].shape);
    Expr item = draft_.integer(0);
    for (const Axis& axis : std::span(nests_).subspan(depth)) item = item * kMixer + axis.index;
    item = item * 2 + 1;
    const Expr old = draft_.newIndex("writer");
    out.push_back(
        makeAtomic(old, {claims->second, access.indices, access.site}, Combine::Exchange, {item}));
    out.push_back(makeAssert(eq(old, 0) | eq(old, item), draft_.siteAt(access.site)));
    draft_[out.back().site].message =
        "several items store to one element, so its derivative is not defined";
  }

  Draft& draft_;
  std::vector<Axis> nests_;
  std::map<ArrayId, std::size_t> depths_;
};

class Separator {
 public:
  explicit Separator(Draft& draft) : draft_(draft) {
    for (std::size_t id = 0; id < draft.kernel.arrays.size(); ++id) {
      if (draft.kernel.arrays[id].space != Space::Local) declare(static_cast<ArrayId>(id));
    }
  }

  void run() {
    visit(draft_.kernel.body, 0, 0);
    draft_.kernel.arrays = std::move(arrays_);
    draft_.kernel.sites = std::move(sites_);
  }

 private:
  void declare(ArrayId array) {
    newArrays_[array] = static_cast<ArrayId>(arrays_.size());
    arrays_.push_back(draft_[array]);
  }

  void visit(Block& block, int oldNest, int newNest) {
    for (Stmt& stmt : block) {
      const int nest = draft_.kernel.nestOf(stmt);
      int label = 0;
      if (nest != 0)
        label = nest == oldNest && &stmt == &block.back() ? newNest : draft_.context().freshLabel();
      if (stmt.kind == StmtKind::Allocate && stmt.site == SiteId::None) {
        stmt.site = draft_.siteAt(SiteId::None);
        draft_[stmt.site].range = draft_[stmt.array].declaration;
      }
      rename(stmt);
      if (stmt.site != SiteId::None) {
        sites_.emplace_back(draft_[stmt.site]).nest = label;
        stmt.site = static_cast<SiteId>(sites_.size() - 1);
      }
      visit(stmt.body, nest, label);
      visit(stmt.otherwise, 0, 0);
    }
  }

  void rename(Stmt& stmt) {
    Context& context = draft_.context();
    for (Expr& use : stmt.indices) use = substitute(use, variables_);
    for (Expr& use : stmt.operands) use = substitute(use, variables_);
    if (stmt.target) stmt.target = variables_.at(stmt.target);
    for (Expr& result : stmt.results) {
      result = variables_[result] = result.isMutable()
                                        ? context.mutableVariable(result.name(), result.type())
                                        : context.variable(result.name(), result.type());
    }
    if (stmt.kind == StmtKind::Scope) labels_[stmt.label] = context.freshLabel();
    stmt.label =
        stmt.kind == StmtKind::Scope || stmt.kind == StmtKind::Exit ? labels_.at(stmt.label) : 0;
    if (stmt.kind == StmtKind::Allocate) declare(stmt.array);
    if (stmt.array != ArrayId::None) stmt.array = newArrays_.at(stmt.array);
  }

  Draft& draft_;
  std::vector<Array> arrays_;
  std::vector<Site> sites_;
  std::map<ArrayId, ArrayId> newArrays_;
  std::map<int, int> labels_;
  ExprMap variables_;
};

void removeUnneeded(Draft& draft) {
  Live live;
  for (const int result : draft.signature.results) live.arrays.insert(static_cast<ArrayId>(result));
  slice(draft, draft.kernel.body, live);
}

}  // namespace

void bindParameters(Draft& draft) {
  const bool isForward = draft.request.mode == Mode::Forward;
  const std::vector<ArrayId>& seeds = isForward ? draft.inputTangents : draft.outputTangents;
  const std::vector<ArrayId>& results = isForward ? draft.outputTangents : draft.inputTangents;
  auto parameter =
      static_cast<int>(draft.signature.parameters.size() - seeds.size() - results.size());
  Block& body = draft.kernel.body;
  for (const ArrayId tangent : seeds) {
    const auto seed = static_cast<ArrayId>(parameter++);
    if (!arraysWritten(body).contains(tangent)) {
      replaceArray(draft, tangent, seed);
      continue;
    }
    Block copy = draft.copyArray(tangent, seed);
    copy.insert(copy.begin(), makeAllocate(tangent))->isZeroed = false;
    const auto first = std::ranges::find_if(body, [&](const Stmt& stmt) {
      return anyStmt(stmt, [&](const Stmt& inner) { return inner.array == tangent; });
    });
    body.insert(first, copy.begin(), copy.end());
  }
  for (const ArrayId tangent : results)
    replaceArray(draft, tangent, static_cast<ArrayId>(parameter++));
  readScalarInputs(draft);
  removeUnneeded(draft);
}

void finishAdditions(Draft& draft) {
  Block& body = draft.kernel.body;
  expandStmts(body, [&](Stmt stmt, Block& out) {
    const bool hasModes = stmt.isWrite() && draft[stmt.site].modes;
    out.push_back(hasModes ? withoutModes(draft, std::move(stmt)) : std::move(stmt));
  });
  std::set<const Stmt*> first;
  for (const ArrayId array : draft.linearArrays) first.merge(firstWrites(draft, body, array));
  forEachStmt(body, [&](Stmt& stmt) {
    if (stmt.kind != StmtKind::Accumulate || !first.contains(&stmt)) return;
    stmt.kind = StmtKind::Store;
    stmt.operands[0] = convert(stmt.operands[0], draft[stmt.array].type);
  });
}

void ruleOutRaces(Draft& draft) { RaceChecker(draft).run(draft.kernel.body); }

void separateCopies(Draft& draft) { Separator(draft).run(); }

}  // namespace ndk::derivative
