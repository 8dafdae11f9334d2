#include "compiler/lower/gpu/group_reduce.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/plan/gpu/hardware.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// With more warps in a group, a butterfly is shorter than a load for each.
constexpr int kMostWarpsToAddUp = 8;

/// Combines the lanes that lie `stride` apart in each run of `span`. All get the same bits.
Expr butterfly(Workspace& work, Combine combine, Expr value, int stride, int span, Block& out) {
  for (int distance = stride; distance < span; distance *= 2) {
    const Expr other = work.context.variable("other", value.type());
    out.push_back(makeShuffle(other, value, (work.context.threadIndex() & (kWarp - 1)) ^ distance));
    value = define(out, value.name(), combined(combine, value, other));
  }
  return value;
}

class SumCombiner {
 public:
  SumCombiner(Workspace& work, const GpuSchedule& schedule, const ThreadMap& map)
      : work_(work),
        map_(map),
        rows_(schedule.group.exchangeRows),
        threads_(schedule.threads()),
        laneStride_(schedule.laneStride()),
        span_(schedule.groupSpan()),
        warpStride_(std::max(laneStride_, kWarp)) {}

  void run(Block& block, bool isRepeated) {
    Block out, pending;
    for (Stmt& stmt : block) {
      if (stmt.kind == StmtKind::GroupReduce) {
        stmt.operands[0] = withinWarp(stmt, out);
        pending.push_back(std::move(stmt));
        continue;
      }
      acrossWarps(std::exchange(pending, {}), isRepeated, out);
      if (stmt.kind == StmtKind::For) run(stmt.body, true);
      out.push_back(std::move(stmt));
    }
    acrossWarps(std::move(pending), isRepeated, out);
    block = std::move(out);
  }

 private:
  Expr withinWarp(const Stmt& sum, Block& out) {
    const Expr value = define(out, sum.results[0].name(), sum.operands[0]);
    return butterfly(work_, sum.combine, value, laneStride_, std::min(span_, kWarp), out);
  }

  void acrossWarps(Block sums, bool isRepeated, Block& out) {
    if (span_ <= kWarp) {
      for (const Stmt& sum : sums) out.push_back(makeLet(sum.results[0], sum.operands[0]));
      return;
    }
    while (!sums.empty()) {
      const Type type = sums.back().results[0].type();
      const int room = rows_.at(exchangedType(type));
      Block batch;
      while (!sums.empty() && sums.back().results[0].type() == type && std::ssize(batch) < room) {
        batch.push_back(std::move(sums.back()));
        sums.pop_back();
      }
      exchange(batch, room, isRepeated, out);
    }
  }

  /// Each thread stores its warp's sums, and adds up those of the warps of its group.
  void exchange(const Block& sums, int room, bool isRepeated, Block& out) {
    const Type type = sums[0].results[0].type(), stored = exchangedType(type);
    Exchange& exchange = exchanges_[stored];
    if (exchange.array == ArrayId::None) {
      exchange.array = work_.addArray("sums", stored, Space::Shared,
                                      {work_.integer(room), work_.integer(threads_)});
    }
    if (isRepeated || exchange.used + std::ssize(sums) > room) {
      out.push_back(makeBarrier());
      exchange.used = 0;
    }
    const auto slot = [&](std::int64_t k, Expr thread) {
      return Element{exchange.array, {work_.integer(exchange.used + k), thread}};
    };
    const Expr thread = map_.thread();
    for (std::int64_t k = 0; k < std::ssize(sums); ++k) {
      out.push_back(makeStore(slot(k, thread), bitcast(sums[k].operands[0], stored)));
    }
    out.push_back(makeBarrier());
    const int warps = span_ / warpStride_;
    // The lanes of a warp each load another warp's sum, and from another bank.
    const bool shares = laneStride_ == 1 && warps > kMostWarpsToAddUp && kWarp % warps == 0;
    const Expr first = (shares ? thread % warps * (kWarp + 1) : thread % warpStride_) +
                       (span_ == threads_ ? work_.integer(0) : thread / span_ * span_);
    for (std::int64_t k = 0; k < std::ssize(sums); ++k) {
      Expr total;
      for (int warp = 0; warp < (shares ? 1 : warps); ++warp) {
        const Expr part = bitcast(load(work_, out, slot(k, first + warp * warpStride_)), type);
        total = define(out, "sum", total ? combined(sums[k].combine, total, part) : part);
      }
      if (shares) total = butterfly(work_, sums[k].combine, total, 1, warps, out);
      out.push_back(makeLet(sums[k].results[0], total));
    }
    exchange.used = isRepeated ? room : exchange.used + std::ssize(sums);
  }

  struct Exchange {
    ArrayId array = ArrayId::None;
    std::int64_t used = 0;  ///< Rows that some thread may still be reading.
  };

  Workspace& work_;
  const ThreadMap& map_;
  const std::map<Type, int>& rows_;
  int threads_;
  int laneStride_;
  int span_;  ///< The stretch of threads over which a group's lanes lie.
  int warpStride_;
  std::map<Type, Exchange> exchanges_;
};

}  // namespace

Expr combineInWarp(Workspace& work, Combine combine, Expr value, Block& out) {
  return butterfly(work, combine, define(out, "sum", value), 1, kWarp, out);
}

void combineSums(Workspace& work, const GpuSchedule& schedule, const ThreadMap& map, Block& body) {
  SumCombiner(work, schedule, map).run(body, false);
}

}  // namespace ndk::middle
