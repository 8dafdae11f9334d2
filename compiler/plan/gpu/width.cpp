#include "compiler/plan/gpu/width.h"

#include <algorithm>
#include <numeric>

#include "compiler/plan/gpu/thresholds.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// How many bytes of an access one thread may take before those of a warp lie too far apart.
int spanLimit(const Access& access, int stride) {
  if (access.isWrite()) return stride == 1 ? kMostStoreSpan : kMostInterleavedStoreSpan;
  return stride == 1 ? kMostLoadSpan : kMostInterleavedLoadSpan;
}

bool staysAligned(Workspace& work, const Access& access, int stride, Expr variable, Expr begin,
                  int width) {
  const int count = std::gcd(kWidestAccessBytes / access.bytes, stride * width);
  const SplitIndex offset =
      work.algebra.split(substitute(access.offset, {{variable, begin + variable * width}}));
  // A shifted load overlaps two aligned ones, which its neighbours mostly need anyway.
  if (access.isWrite() && stride == 1 && offset.constant % count != 0) return false;
  return work.isAligned(access.stmt->array, offset.base, count);
}

bool pays(Workspace& work, Traffic& traffic, const std::vector<Access>& accesses, Expr variable,
          Expr begin, int width) {
  double gained = 0, lost = 0;
  for (const Access& access : accesses) {
    if (const auto stride = traffic.denseStride(access, variable)) {
      const bool aligned = staysAligned(work, access, *stride, variable, begin, width);
      if (!aligned && access.isWrite()) return false;
      (aligned ? gained : lost) += access.weight;
    } else if (!traffic.strideOf(access, variable) && mentions(access.offset, variable)) {
      lost += access.weight;
    } else if (!access.isWrite() && !traffic.strideOf(access, variable)) {
      // One gather through an index that is itself loaded wide is still worth it.
      lost += access.weight / kWideToNarrowWeight;
    }
  }
  return gained > kWideToNarrowWeight * lost;
}

}  // namespace

int naturalWidth(Traffic& traffic, const std::vector<Access>& accesses, Expr variable) {
  int wanted = 1, most = kWidestAccessBytes;
  for (const Access& access : accesses) {
    const auto stride = traffic.denseStride(access, variable);
    if (!stride) continue;
    const int step = std::abs(*stride) * access.bytes;
    wanted = std::max(wanted, kWidestAccessBytes / std::gcd(kWidestAccessBytes, step));
    most = std::min(most, floorPowerOfTwo(spanLimit(access, std::abs(*stride)) / step));
  }
  return std::min(wanted, most);
}

int vectorWidth(Workspace& work, Traffic& traffic, const std::vector<Access>& accesses,
                Expr variable, Expr begin) {
  for (int width = naturalWidth(traffic, accesses, variable); width > 1; width /= 2) {
    if (pays(work, traffic, accesses, variable, begin, width)) return width;
  }
  return 1;
}

int rowsToFold(Workspace& work, const Stage& stage, const Stmt& loop) {
  const Dimension& column = stage.axes.back();
  Traffic traffic(work, stage);
  const std::vector<Access> loads = traffic.heavyIn(loop);
  const int width = naturalWidth(traffic, loads, column.index);
  const bool isUnaligned = vectorWidth(work, traffic, loads, column.index, work.integer(0)) < width;
  const ExprMap corner{{loop.results[0], work.integer(0)}, {column.index, work.integer(0)}};
  const auto startsAligned = [&](const Access& access) {
    const int count = std::min(width, kWidestAccessBytes / access.bytes);
    return work.isAligned(access.stmt->array, substitute(access.offset, corner), count);
  };
  const bool gains = isUnaligned && std::ranges::all_of(loads, startsAligned);
  return gains && work.assume.prefer(le(kFewestLongRows * width, loop.operands[1])) ? width : 1;
}

}  // namespace ndk::middle
