#include "compiler/variant/target_info.h"

#include <algorithm>

namespace ndk::middle {
namespace {

/// The limits of a multiprocessor. The defaults are those of sm_86, sm_89 and sm_120.
struct Processor {
  int architecture = 0;
  int sharedKilobytes = 100;
  int threads = 1536;
};

constexpr Processor kProcessors[] = {{70, 96, 2048},   {72, 96, 2048},  {75, 64, 1024},
                                     {80, 164, 2048},  {87, 164, 1536}, {90, 228, 2048},
                                     {100, 228, 2048}, {103, 228, 2048}};

}  // namespace

TargetInfo gpuTarget(rt::Target kind, int architecture, bool isExact) {
  const auto* found = std::ranges::find(kProcessors, architecture, &Processor::architecture);
  const Processor processor = found != std::end(kProcessors) ? *found : Processor{};
  // The driver keeps 1 KB, and a later GPU may have less than this one.
  const int leastOfLater = architecture > 75 ? Processor().sharedKilobytes : 64;
  return {.kind = kind,
          .architecture = architecture,
          .sharedBytesPerBlock = 48 * 1024,
          .dynamicSharedBytes = ((isExact ? processor.sharedKilobytes : leastOfLater) - 1) * 1024,
          .sharedBytesPerProcessor = processor.sharedKilobytes * 1024,
          .registersPerProcessor = 64 * 1024,
          .threadsPerProcessor = processor.threads,
          .isExact = isExact};
}

TargetInfo cpuTarget(rt::InstructionSet narrowest) {
  return {.kind = rt::Target::Cpu, .vectorBits = 128 << static_cast<int>(narrowest)};
}

}  // namespace ndk::middle
