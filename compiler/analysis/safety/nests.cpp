#include "compiler/analysis/safety/nests.h"

#include <algorithm>
#include <ranges>

#include "compiler/analysis/safety/axes.h"
#include "compiler/ir/queries.h"
#include "compiler/ir/simplify.h"
#include "compiler/support/limits.h"

namespace ndk::safety {
namespace {

using ir::Block;
using ir::Expr;
using ir::Stmt;
using ir::StmtKind;

/// Makes a kernel of a nest. Each value from outside it is the same for all its items, so it
/// becomes a scalar input, of which the branches and loops around the nest tell something.
class NestAsKernel {
 public:
  explicit NestAsKernel(const ir::Kernel& whole) : whole_(whole), kernel_(whole) {}

  /// The result lasts until the next call.
  const ir::Kernel& of(const Occurrence& nest) {
    Block code{*nest.stmt};
    const ir::ExprSet own = declaredIn(code);
    ir::Rewriter fixed([&](Expr node) {
      if (node.op() != ir::Op::Variable || own.contains(node)) return node;
      return node.context().scalar(nextScalar_++, node.type());
    });
    substitute(code, nest.values);
    mapUses(code, [&](Expr use) { return fixed(use); });
    kernel_.given = whole_.given;
    for (const Region* region : nest.region->path()) {
      if (const Expr known = knownIn(*region)) kernel_.given.push_back(fixed(known));
    }
    takeAxes(code[0]);
    for (ir::Array& array : kernel_.arrays) array.isOutput = false;
    for (const ir::ArrayId id : outerArraysWritten(code))
      kernel_.arrays[static_cast<std::size_t>(id)].isOutput = true;
    return kernel_;
  }

 private:
  static Expr knownIn(const Region& region) {
    if (!region.loop) return region.condition;
    const Loop& loop = *region.loop;
    const std::int64_t step = loop.index ? loop.step.integer().value_or(0) : 0;
    if (step > 0) return le(loop.begin, loop.index) & lt(loop.index, loop.end);
    return step < 0 ? le(loop.index, loop.begin) & lt(loop.end, loop.index) : Expr();
  }

  /// The code for the bounds of inner axes counts as part of each item.
  void takeAxes(const Stmt& first) {
    kernel_.axes.clear();
    kernel_.body.clear();
    const std::vector<const Stmt*> loops = whole_.axesFrom(first);
    ir::Rewriter frozen([](Expr node) {
      return node.op() == ir::Op::Variable && node.isMutable()
                 ? node.context().variable(node.name(), node.type())
                 : node;
    });
    for (const Stmt* loop : loops) {
      const ir::Site& site = whole_[loop->site];
      kernel_.axes.push_back({loop->results[0], frozen(loop->operands[0]),
                              frozen(loop->operands[1]), frozen(loop->operands[2]), site.marking,
                              site.range, site.wasSerial});
      kernel_.body.insert(kernel_.body.end(), loop->body.begin(),
                          loop->body.end() - (loop == loops.back() ? 0 : 1));
    }
  }

  const ir::Kernel& whole_;
  ir::Kernel kernel_;
  int nextScalar_ = kMaxParameters;
};

void assignNest(const ir::Kernel& whole, const Stmt& first, const ir::Kernel& nest,
                const SourceFile& file, Facts& facts, Diagnostics& diagnostics) {
  Models models(nest, whole);
  Facts own;
  own.sites.resize(whole.sites.size());
  assignAxes(models.strict, models.lenient, file, own, diagnostics, whole[first.site].isImplied);
  const std::vector<const Stmt*> loops = whole.axesFrom(first);
  for (std::size_t k = 0; k < loops.size(); ++k) facts[loops[k]->site].axis = own.axes[k];
  std::set<ir::SiteId>& contending = facts.contending[whole.nestOf(first)];
  for (const Access& access : models.accesses.all) {
    const ir::SiteId site = access.stmt->site;
    if (own[site].contends) contending.insert(site);
    facts[site].contendsInNest |= own[site].isShared();
    facts[site].mayRace |= own[site].mayRace;
  }
}

bool mayBeIndependent(const Stmt& loop) {
  const auto isOrdered = [](const Stmt& stmt) {
    return stmt.kind == StmtKind::Print || stmt.isAtomic();
  };
  return assignedBy(loop).empty() && exitsFrom(loop).empty() && !anyStmt(loop, isOrdered);
}

/// Each loop comes with the code for its bounds, which the first has none of.
Block reordered(Stmt first, std::size_t count, const Facts& facts) {
  std::vector<Block> levels{{std::move(first)}};
  while (levels.size() <= count) levels.push_back(std::exchange(levels.back().back().body, {}));
  Block code = std::move(levels.back());
  levels.pop_back();
  for (const bool isSerial : {false, true}) {
    for (Block& level : levels | std::views::reverse) {
      if (level.empty() || facts[level.back().site].axis->isSerial() != isSerial) continue;
      level.back().body = std::move(code);
      code = std::exchange(level, {});
    }
  }
  return code;
}

}  // namespace

Facts assignAllAxes(Models& models, const SourceFile& file, Diagnostics& diagnostics) {
  const ir::Kernel& kernel = models.strict.kernel();
  Facts facts;
  facts.sites.resize(kernel.sites.size());
  assignAxes(models.strict, models.lenient, file, facts, diagnostics);
  if (models.accesses.loops.empty()) return facts;
  NestAsKernel asKernel(kernel);
  for (const Occurrence& loop : models.accesses.loops) {
    if (kernel.nestOf(*loop.stmt) != 0) {
      assignNest(kernel, *loop.stmt, asKernel.of(loop), file, facts, diagnostics);
    } else if (mayBeIndependent(*loop.stmt)) {
      Models ofLoop(asKernel.of(loop), kernel);
      if (areItemsIndependent(ofLoop.strict, file))
        facts[loop.stmt->site].axis = {AxisRole::Parallel};
    }
  }
  return facts;
}

SourceOffsets serialAxisOffsets(ir::Kernel kernel, const SourceFile& file) {
  normalise(kernel);
  SourceOffsets offsets;
  const auto add = [&](Models& models) {
    for (const int axis : serialAxesOf(models.lenient, file))
      offsets.insert(models.lenient.kernel().axes[axis].range.begin);
  };
  Models own(kernel);
  if (kernel.axes.size() > 1) add(own);
  NestAsKernel asKernel(kernel);
  for (const Occurrence& loop : own.accesses.loops) {
    if (kernel.nestOf(*loop.stmt) == 0 || kernel.axesFrom(*loop.stmt).size() == 1) continue;
    Models models(asKernel.of(loop), kernel);
    add(models);
  }
  return offsets;
}

void keepSerialAxes(const SourceOffsets& offsets, ir::Kernel& kernel) {
  for (ir::Axis& axis : kernel.axes) axis.wasSerial |= offsets.contains(axis.range.begin);
  for (ir::Site& site : kernel.sites)
    site.wasSerial |= site.nest != 0 && offsets.contains(site.range.begin);
}

void putSerialAxesFirst(ir::Kernel& kernel, const Facts& facts) {
  // Inner loops are visited first, so each step puts one more axis in its place.
  expandStmts(kernel.body, [&](Stmt stmt, Block& out) {
    const auto isSerial = [&](const Stmt* loop) { return facts[loop->site].axis->isSerial(); };
    const std::vector<const Stmt*> loops = kernel.axesFrom(stmt);
    if (loops.size() < 2 || isSerial(loops[0]) || !isSerial(loops[1]))
      return out.push_back(std::move(stmt));
    append(out, reordered(std::move(stmt), loops.size(), facts));
  });
}

}  // namespace ndk::safety
