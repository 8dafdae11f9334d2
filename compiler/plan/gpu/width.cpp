#include "compiler/plan/gpu/width.h"

#include <algorithm>
#include <bit>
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
    const auto fitting =
        static_cast<unsigned>(std::max(spanLimit(access, std::abs(*stride)) / step, 1));
    most = std::min(most, static_cast<int>(std::bit_floor(fitting)));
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

}  // namespace ndk::middle
