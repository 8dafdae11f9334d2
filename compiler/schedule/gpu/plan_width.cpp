#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/schedule/gpu/plan.h"

namespace ndk::schedule {
namespace {

using namespace ir;

constexpr int kVectorBytes = 16;

/// How many bytes of a stream one thread may take before those of a warp lie too far apart.
int spanLimit(const Stream& stream, int slope) {
  if (stream.isWrite()) return slope == 1 ? 16 : 48;
  return slope == 1 ? 32 : 64;
}

bool staysAligned(Workspace& work, const Stream& stream, int slope, Expr variable, Expr begin,
                  int width) {
  const int count = std::gcd(kVectorBytes / stream.bytes, slope * width);
  const SplitIndex offset =
      work.algebra.split(substitute(stream.offset, {{variable, begin + variable * width}}));
  // A shifted load overlaps two aligned ones, which its neighbours mostly need anyway.
  if (stream.isWrite() && slope == 1 && offset.constant % count != 0) return false;
  return work.isAligned(stream.access->array, offset.base, count);
}

bool pays(Workspace& work, Traffic& traffic, const std::vector<Stream>& streams, Expr variable,
          Expr begin, int width) {
  double gained = 0, lost = 0;
  for (const Stream& stream : streams) {
    if (const auto slope = traffic.denseSlope(stream, variable)) {
      const bool aligned = staysAligned(work, stream, *slope, variable, begin, width);
      if (!aligned && stream.isWrite()) return false;
      (aligned ? gained : lost) += stream.weight;
    } else if (!traffic.slope(stream, variable) && mentions(stream.offset, variable)) {
      lost += stream.weight;
    }
  }
  return gained > 2 * lost;
}

}  // namespace

int naturalWidth(Traffic& traffic, const std::vector<Stream>& streams, Expr variable) {
  int wanted = 1, most = kVectorBytes;
  for (const Stream& stream : streams) {
    const auto slope = traffic.denseSlope(stream, variable);
    if (!slope) continue;
    const int step = std::abs(*slope) * stream.bytes;
    wanted = std::max(wanted, kVectorBytes / std::gcd(kVectorBytes, step));
    const auto fitting =
        static_cast<unsigned>(std::max(spanLimit(stream, std::abs(*slope)) / step, 1));
    most = std::min(most, static_cast<int>(std::bit_floor(fitting)));
  }
  return std::min(wanted, most);
}

int vectorWidth(Workspace& work, Traffic& traffic, const std::vector<Stream>& streams,
                Expr variable, Expr begin) {
  for (int width = naturalWidth(traffic, streams, variable); width > 1; width /= 2) {
    if (pays(work, traffic, streams, variable, begin, width)) return width;
  }
  return 1;
}

}  // namespace ndk::schedule
