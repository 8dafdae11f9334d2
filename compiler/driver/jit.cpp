#include "compiler/driver/jit.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/codegen/codegen.h"
#include "compiler/driver/instance.h"
#include "compiler/interp/interp.h"

#include "ndk/error.h"
#include "runtime/descriptor/serialise.h"

namespace ndk::driver {
namespace {

using rt::Target;

/// Tells one release of a file from another without reading it.
std::string stampOf(const std::string& path) {
  std::error_code ignored;
  return fmt::format("{} {} {}", path, std::filesystem::file_size(path, ignored),
                     std::filesystem::last_write_time(path, ignored).time_since_epoch().count());
}

std::string targetKey(Target target, const rt::DeviceInfo& device) {
  if (target == Target::Cpu) {
    return fmt::format("cpu {} {}", device.processors, codegen::hostProcessor());
  }
  return fmt::format("sm_{} {} {}", device.architecture, device.processors,
                     stampOf(codegen::findLibdevice()));
}

/// The planner guards every fact that it went by, so a variant that admits a call is the one that
/// compiling for that call would give.
std::optional<rt::Variant> findCached(const DiskCache& cache, const std::string& key,
                                      const rt::Signature& signature, const rt::CallFacts& call) {
  for (const std::string& stored : cache.find(key)) {
    rt::Variant variant;
    try {
      variant = rt::deserialiseVariant(stored, signature);
    } catch (const Error&) {
      continue;
    }
    const auto holds = [&](rt::SizeId guard) { return evaluate(variant.sizes, guard, call) != 0; };
    if (std::ranges::all_of(variant.guards, holds)) return variant;
  }
  return std::nullopt;
}

rt::Variant compile(const Compilation& compilation, const Analysed& analysed, Target target,
                    const rt::DeviceInfo& device, const rt::CallFacts& call) {
  middle::Request request = compilation.requestFor(analysed, targetInfoFor(target, device));
  // These two let tests run, on any device, the variants that `ndkc compile` would make.
  request.call = request.tuning.contains("general") ? nullptr : &call;
  request.aheadOfTime = request.tuning.contains("ahead");

  auto [variant, functions, remarks, wishes, facts] =
      middle::lowerVariant(compilation.runner(), request);
  switch (target) {
    case Target::Cuda:
      variant.code = codegen::compileForGpu(functions, {device.architecture});
      break;
    case Target::Cpu:
      variant.code =
          codegen::compileForCpu(functions, {.hurries = request.tuning.contains("hurry")});
      break;
    case Target::Interp: interp::attachReference(analysed.kernel, *facts, variant); break;
    case Target::CudaSim:
      interp::attachSimulator(functions, variant,
                              {.watchesWrites = request.tuning.contains("watch_writes"),
                               .runsBackwards = request.tuning.contains("backwards")});
      break;
  }
  return std::move(variant);
}

}  // namespace

middle::TargetInfo targetInfoFor(Target target, const rt::DeviceInfo& device) {
  if (target == Target::Cpu) return middle::cpuTarget(rt::instructionSet());
  return middle::gpuTarget(
      target, device.architecture != 0 ? device.architecture : middle::kDefaultArchitecture, true);
}

rt::Variant variantFor(Compilation& compilation, std::size_t kernel, Target target,
                       const rt::DeviceInfo& device, const rt::CallFacts& call) {
  const sema::KernelInfo& info = compilation.info(kernel);
  const sema::Instance instance = instanceFor(info, call);
  const auto compileNow = [&] {
    return compile(compilation, compilation.analyse(kernel, instance), target, device, call);
  };
  if (target == Target::Interp || target == Target::CudaSim) return compileNow();

  compilation.check(kernel, instance);
  const DiskCache& cache = compilation.cache();
  const std::string key = compilation.cacheKey(kernel, instance) + targetKey(target, device);
  std::optional<rt::Variant> variant = findCached(cache, key, info.signature, call);
  if (!variant) {
    variant = compileNow();
    if (cache.isOn()) cache.add(key, rt::serialise(*variant));
  }
  if (target == Target::Cpu) codegen::loadCpuVariant(*variant);
  return std::move(*variant);
}

}  // namespace ndk::driver
