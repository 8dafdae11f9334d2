#include "compiler/lower/common/record_failures.h"

#include <algorithm>
#include <map>

#include "compiler/analysis/trip_counts.h"
#include "compiler/plan/finishing.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool isAssert(const Stmt& stmt) { return stmt.kind == StmtKind::Assert; }

/// The site, item and indices of the last access or assertion that failed in a thread; of the
/// first, if the kernel has steps in order.
class FailureRecord {
 public:
  explicit FailureRecord(Workspace& work)
      : work_(work), site_(work.context.mutableVariable("failed_site", Type::Int32)) {}

  /// A CPU predicts a branch around the record, and a GPU does better without one.
  void update(const Stmt& check, Block& out) {
    const bool keepsFirst =
        std::ranges::count(work_.request.kernel.axes, Marking::Serial, &Axis::marking) > 0;
    const Expr holds =
        define(out, "holds", keepsFirst ? check.operands[0] | hasFailed() : check.operands[0]);
    Block failed;
    const auto keepUnless = [&](Expr cell, Expr value) {
      failed.push_back(makeAssign(cell, work_.isGpu() ? select(holds, cell, value) : value));
    };
    keepUnless(site_, work_.context.integer(static_cast<int>(check.site), Type::Int32));
    for (std::size_t dim = 0; dim < check.indices.size(); ++dim) {
      if (dim == indices_.size()) {
        indices_.push_back(work_.context.mutableVariable("failed_index", Type::Int64));
      }
      keepUnless(indices_[dim], check.indices[dim]);
    }
    if (check.operands.size() > 1) {
      if (!item_) item_ = work_.context.mutableVariable("failed_item", Type::Int64);
      keepUnless(item_, check.operands[1]);
      nameAxes(check.site);
    }
    arrays_[check.site] = check.array;
    append(out, work_.isGpu() ? std::move(failed) : Block{makeIf(~holds, std::move(failed))});
  }

  Expr hasFailed() const { return le(0, site_); }

  Block declarations() const {
    Block out{makeLet(site_, work_.context.integer(-1, Type::Int32))};
    for (const Expr index : indices_) out.push_back(makeLet(index, work_.integer(0)));
    if (item_) out.push_back(makeLet(item_, work_.integer(0)));
    return out;
  }

  Stmt report() const {
    std::vector<Expr> operands = item();
    operands.insert(operands.begin(),
                    convert(site_, Type::Int64) + std::ssize(operands) * rt::Failure::kPerAxis);
    for (std::size_t dim = 0; dim < indices_.size(); ++dim) {
      Expr extent = work_.integer(0);
      for (const auto& [site, array] : arrays_) {
        if (array == ArrayId::None || dim >= work_[array].shape.size()) continue;
        extent = select(eq(site_, static_cast<int>(site)), work_[array].shape[dim], extent);
      }
      operands.insert(operands.end(), {indices_[dim], extent});
    }
    return makeIf(hasFailed(), {{.kind = StmtKind::Report, .operands = std::move(operands)}});
  }

 private:
  void nameAxes(SiteId site) {
    std::vector<rt::Site>& sites = work_.variant.sites;
    sites.resize(work_.request.kernel.sites.size());
    std::vector<std::string>& names = sites[static_cast<std::size_t>(site)].axes;
    names.clear();
    for (const Axis& axis : work_.request.kernel.axes) names.push_back(axis.index.name());
  }

  /// The value of each axis, from the item's number.
  std::vector<Expr> item() const {
    const std::vector<Axis>& axes = work_.request.kernel.axes;
    std::vector<Expr> values(item_ ? axes.size() : 0);
    Expr rest = item_;
    for (std::size_t k = values.size(); k-- > 0;) {
      const Expr count = countOf(axes[k].begin, axes[k].end, axes[k].step);
      const Expr outer = k > 0 ? rest / count : work_.integer(0);
      values[k] = axes[k].begin + (rest - outer * count) * axes[k].step;
      rest = outer;
    }
    return values;
  }

  Workspace& work_;
  Expr site_;
  Expr item_;
  std::vector<Expr> indices_;
  std::map<SiteId, ArrayId> arrays_;
};

/// Puts each long run of checks behind one branch, so that a check that holds costs a comparison
/// and no more. In a loop the branch would keep the loads of later iterations from starting early.
void gatherChecks(Block& block) {
  Block out;
  for (auto first = block.begin(); first != block.end();) {
    const auto last = std::find_if_not(first, block.end(), isAssert);
    if (last - first >= kFewestChecksPerBranch) {
      Expr all = first->operands[0];
      for (auto check = first + 1; check != last; ++check) all = all & check->operands[0];
      out.push_back(makeIf(~all, Block(first, last)));
      first = last;
      continue;
    }
    if (first->kind == StmtKind::If) {
      gatherChecks(first->body);
      gatherChecks(first->otherwise);
    }
    out.push_back(std::move(*first++));
  }
  block = std::move(out);
}

}  // namespace

void recordFailures(Workspace& work, Launch& launch) {
  Block& body = launch.stage.body;
  const bool canFail = anyStmt(body, isAssert);
  if (canFail) gatherChecks(body);
  FailureRecord record(work);
  expandStmts(body, [&](Stmt stmt, Block& out) {
    if (isAssert(stmt)) return record.update(stmt, out);
    if (stmt.isLoop() && stmt.label != 0) {
      if (canFail) stmt.body.push_back(makeIf(record.hasFailed(), {makeExit(stmt.label)}));
      stmt.label = 0;
    }
    out.push_back(std::move(stmt));
  });
  if (!canFail) return;
  work.variant.canFail = true;
  Block recorded = record.declarations();
  append(recorded, std::move(body));
  recorded.push_back(record.report());
  body = std::move(recorded);
}

}  // namespace ndk::middle
