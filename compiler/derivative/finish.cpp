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

class Separator {
 public:
  explicit Separator(Draft& draft) : draft_(draft) {
    for (std::size_t id = 0; id < draft.kernel.arrays.size(); ++id) {
      if (draft.kernel.arrays[id].space != Space::Local) declare(static_cast<ArrayId>(id));
    }
  }

  void run() {
    draft_.renameVariables(draft_.kernel.body);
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
  Live live{.arrays = {results.begin(), results.end()}};
  slice(draft, body, live);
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

void clearUsedParts(Draft& draft) {
  expandStmts(draft.kernel.body, [&](Stmt stmt, Block& out) {
    out.push_back(stmt);
    if (stmt.kind != StmtKind::Allocate || stmt.operands.empty() || !stmt.isZeroed) return;
    out.back().isZeroed = false;
    const Expr zero = draft.context().integer(0, draft[stmt.array].type);
    append(out,
           draft.forEachElement(stmt.operands, stmt.site, [&](const auto& indices, Block& item) {
             item.push_back(makeStore(draft.element(stmt.array, indices, stmt.site), zero));
           }));
  });
}

void separateCopies(Draft& draft) { Separator(draft).run(); }

}  // namespace ndk::derivative
