#include "compiler/lower/gpu/privatise_bins.h"

#include <algorithm>
#include <bit>
#include <set>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/term_counts.h"
#include "compiler/lower/gpu/thread_map.h"
#include "compiler/plan/gpu/schedule.h"
#include "compiler/plan/gpu/thresholds.h"
#include "compiler/plan/long_sums.h"

namespace ndk::middle {
namespace {

using namespace ir;

constexpr int kBinBytes = 32 * 1024;

/// The shared memory that `body` uses already. Each array is padded to 16 bytes.
int sharedBytesIn(Workspace& work, const Block& body) {
  std::int64_t bytes = 0;
  for (const ArrayId array : arraysWritten(body)) {
    if (work[array].space != Space::Shared) continue;
    bytes += *(ceilDiv(work.elementCount(array) * sizeOf(work[array].type), 16) * 16).integer();
  }
  return static_cast<int>(bytes);
}

class SharedBins {
 public:
  SharedBins(Workspace& work, const GpuSchedule& schedule, const ThreadMap& map, ArrayId output,
             int bytes)
      : work_(work),
        thread_(map.thread()),
        threads_(schedule.threads()),
        output_(output),
        type_(computeTypeOf(work[output].type)),
        count_(work.elementCount(output)) {
    const int room = bytes / sizeOf(type_);
    if (room == 0) return;
    capacity_ = work.assume.sizeClass(count_, room);
    if (!work.assume.require(le(count_, capacity_))) return;
    copies_ = work.tuned("copies", std::min(room / capacity_, kWarp));
    bins_ = work.addArray(work[output].name, type_, Space::Shared,
                          {work.integer(capacity_), work.integer(copies_)});
  }

  bool fits() const { return bins_ != ArrayId::None; }

  ArrayId array() const { return bins_; }

  /// True if a block may add very many terms to one bin of one copy. The copies get equal shares if
  /// the update is in one loop, that of the team's `lanes`.
  bool mayDrift(const Stage& stage, int lanes) {
    TermCounts counts(work_, stage);
    Expr terms = work_.integer(0);
    forEachStmt(stage.body, [&](const Stmt& stmt) {
      if (stmt.kind != StmtKind::Accumulate || stmt.array != output_) return;
      const Expr all = counts.within(stmt);
      const int shares = counts.loopsAround(stmt).size() == 1 ? std::min(copies_, lanes) : 1;
      terms = boundOfSum(terms, all ? all / shares : all);
    });
    return !work_.assume.requireOrWish(isShortSum(work_, terms));
  }

  void redirect(Block& body) {
    forEachStmt(body, [&](Stmt& stmt) {
      if (stmt.kind != StmtKind::Accumulate || stmt.array != output_) return;
      work_.remark({Remark::SharedBins, stmt.site, {}, copies_});
      Expr bin = work_.integer(0);
      for (std::size_t dim = 0; dim < stmt.indices.size(); ++dim)
        bin = bin * work_[output_].shape[dim] + stmt.indices[dim];
      combine_ = stmt.combine;
      stmt = makeAtomic({}, {bins_, {bin, thread_ % copies_}, stmt.site}, combine_, stmt.operands);
    });
  }

  Stmt clear() {
    const Expr slot = work_.newIndex("slot");
    return sharedLoop(
        slot, count_ * copies_,
        {makeStore({bins_, {slot / copies_, slot - slot / copies_ * copies_}}, identity())});
  }

  /// Neighbouring threads start at different copies, and so in different banks.
  Stmt flush() {
    const Expr bin = work_.newIndex("bin");
    Block body;
    Expr total = identity();
    for (int copy = 0; copy < copies_; ++copy) {
      const Expr part = load(work_, body, {bins_, {bin, (bin + copy) & (copies_ - 1)}});
      total = define(body, "total", combined(combine_, total, part));
    }
    const std::vector<Expr>& shape = work_[output_].shape;
    Element element{output_, std::vector<Expr>(shape.size())};
    Expr rest = bin;
    for (std::size_t dim = shape.size(); dim-- > 0; rest = rest / shape[dim]) {
      element.indices[dim] = dim == 0 ? rest : rest % shape[dim];
    }
    const Expr value = convert(total, work_[output_].type);
    body.push_back(
        makeIf(ne(total, identity()), {makeAtomic({}, std::move(element), combine_, {value})}));
    return sharedLoop(bin, count_, std::move(body));
  }

 private:
  Expr identity() { return identityOf(work_.context, combine_, type_); }

  Stmt sharedLoop(Expr counter, Expr count, Block body) {
    Stmt loop = makeFor(counter, thread_, count, work_.integer(threads_), std::move(body));
    loop.unroll = 1;
    return loop;
  }

  Workspace& work_;
  Expr thread_;
  int threads_;
  ArrayId output_;
  Type type_;
  Expr count_;
  int capacity_ = 1;
  int copies_ = 1;
  ArrayId bins_ = ArrayId::None;
  Combine combine_ = Combine::Add;
};

}  // namespace

void privatiseBins(Workspace& work, GpuLaunch& launch) {
  const GpuSchedule& schedule = launch.schedule;
  const ThreadMap& map = *launch.map;
  const Stage& stage = launch.item;
  Block& body = launch.stage.body;
  std::set<ArrayId>& longSums = launch.longAtomicSums;
  if (schedule.bins.empty()) return;
  const int spare =
      std::clamp(work.request.target.sharedBytesPerBlock - sharedBytesIn(work, body), 0, kBinBytes);
  const auto share =
      std::bit_floor(static_cast<std::size_t>(spare)) / std::bit_ceil(schedule.bins.size());
  Block before, after{makeBarrier()};
  for (const ArrayId output : schedule.bins) {
    SharedBins bins(work, schedule, map, output, static_cast<int>(share));
    if (!bins.fits()) continue;
    if (longSums.contains(output) && bins.mayDrift(stage, schedule.team.lanes))
      longSums.insert(bins.array());
    if (work.steps.empty()) longSums.erase(output);
    bins.redirect(body);
    before.push_back(bins.clear());
    after.push_back(bins.flush());
  }
  if (before.empty()) return;
  before.push_back(makeBarrier());
  append(before, std::move(body));
  append(before, std::move(after));
  body = std::move(before);
}

}  // namespace ndk::middle
