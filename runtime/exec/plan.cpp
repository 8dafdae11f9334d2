#include "runtime/exec/plan.h"

#include <algorithm>
#include <utility>

#include "runtime/descriptor/message.h"

namespace ndk::rt {
namespace {

/// With fewer operations than this, threads cost more than they save.
constexpr Wide kWorkForThreads = 100'000;
/// With fewer, a call is over before it pays to tell the caller that it may be long.
constexpr Wide kLongWork = 20'000;
constexpr std::size_t kArenaAlignment = 256;
/// The same on every GPU that CUDA 12 supports.
constexpr std::array<Wide, 3> kGridLimits = {0x7fffffff, 65535, 65535};

std::int64_t clampToInt64(Wide value) {
  return static_cast<std::int64_t>(std::clamp(value, minOf(DType::Int64), maxOf(DType::Int64)));
}

void checkBeforeLaunch(const Signature& signature, Plan& plan) {
  const Variant& variant = *plan.loaded->variant;
  const auto valuesOf = [&plan](const std::vector<SizeId>& sizes) {
    std::vector<std::int64_t> values;
    for (const SizeId size : sizes) values.push_back(clampToInt64(plan.sizes(size)));
    return values;
  };
  for (const LaunchCheck& check : variant.checks) {
    if (plan.sizes(check.holds) != 0) continue;
    Site site = variant.sites[check.site];
    const std::vector<std::int64_t> index = valuesOf(check.index);
    site.axes = check.axes;
    if (site.kind != Site::Kind::Shape)
      throw BoundsError(describeFailure(signature.file, site, index, valuesOf(check.shape),
                                        valuesOf(check.item)));
    if (index.size() == 2)
      site.subject += join(": one size is ", index[0], ", and the other ", index[1]);
    throw ArgumentError(describeFailure(signature.file, site, {}, {}));
  }
}

std::size_t reserveArena(Plan& plan, Wide bytes) {
  return std::exchange(plan.arenaBytes, roomFor(Wide{plan.arenaBytes} + roomFor(bytes)));
}

bool fetches(const std::vector<Step>& steps) {
  return std::ranges::any_of(
      steps, [](const Step& step) { return step.kind == StepKind::Fetch || fetches(step.body); });
}

Plan::Slot planSlot(const Parameter& parameter, std::size_t p, Plan& plan) {
  const Binding::Value& value = plan.binding.values[p];
  Plan::Slot slot;
  slot.type = value.type;
  slot.written = parameter.role != Role::Input;
  slot.bits = value.bits.value_or(Bits{});
  if (parameter.isScalarInput() && !value.onDevice) {
    slot.kind = Plan::Slot::Kind::Value;
    return slot;
  }
  if (value.passed) {
    const ByteRange range = rangeOf({nullptr, value.type, false, false, value.rank, Device(),
                                     value.extents.data(), value.strides.data()});
    slot.begin = static_cast<std::int64_t>(range.begin);
    slot.end = static_cast<std::int64_t>(range.end);
    return slot;
  }
  const std::vector<SizeId>& overwritten = plan.loaded->variant->overwritten;
  const SizeId covers = p < overwritten.size() ? overwritten[p] : kNoSize;
  slot.kind =
      parameter.role == Role::Scratch ? Plan::Slot::Kind::Scratch : Plan::Slot::Kind::Result;
  slot.bytes = static_cast<std::size_t>(countOf(value.shape())) * sizeOf(value.type);
  slot.zeroed =
      slot.bytes > 0 && !parameter.initialised && (covers == kNoSize || plan.sizes(covers) == 0);
  if (slot.kind == Plan::Slot::Kind::Scratch) slot.offset = reserveArena(plan, slot.bytes);
  return slot;
}

Wide workOf(Plan& plan, const Step& step) {
  const bool known = plan.placement.target == Target::Cpu && step.work != kNoSize;
  return known ? std::min(plan.sizes(step.work), kSizeLimit) : kSizeLimit;
}

void planSteps(Plan& plan) {
  const std::vector<Step>& steps = plan.loaded->variant->steps;
  std::size_t wordCount = 0;
  for (const Step& step : steps) wordCount += step.words.size();
  plan.words.resize(wordCount);
  plan.steps.clear();
  plan.repeats = false;

  Wide work = 0;
  for (const Plan::Slot& slot : plan.slots) work += slot.zeroed ? slot.bytes : 0;
  std::span<std::uint64_t> rest = plan.words;
  for (const Step& step : steps) {
    plan.repeats |= step.kind != StepKind::Launch;
    if (plan.repeats) {
      plan.steps.push_back({&step, {}});
    } else if (const auto launch = planLaunch(plan, step, rest.first(step.words.size()))) {
      plan.steps.push_back({&step, *launch});
      rest = rest.subspan(step.words.size());
      work += workOf(plan, step);
    }
  }
  plan.fetches = plan.repeats && fetches(steps);
  const bool isLong = work >= kLongWork || plan.loaded->variant->isOpenEnded;
  plan.takesLong = plan.repeats || (!plan.placement.device.is_cuda() && isLong);
}

}  // namespace

void makePlan(const Signature& signature, VariantSet& variants, const Call& call, Plan& plan) {
  plan.backend = &backendOf(plan.placement.device);
  plan.binding.processors =
      plan.placement.target == Target::CudaSim ? 2 : plan.backend->info().processors;
  plan.loaded = &variants.choose(plan.placement, plan.binding, plan.sizes, call);
  checkBeforeLaunch(signature, plan);

  plan.arenaBytes = 0;
  plan.slots.clear();
  for (const Parameter& parameter : signature.parameters) {
    plan.slots.push_back(planSlot(parameter, plan.slots.size(), plan));
  }
  plan.temporaries.clear();
  for (const SizeId bytes : plan.loaded->variant->temporaries) {
    const Wide value = plan.sizes(bytes);
    const bool varies = plan.sizes.isStepped(bytes);
    plan.temporaries.push_back({varies ? 0 : reserveArena(plan, value), varies});
  }
  planSteps(plan);
}

std::size_t roomFor(Wide bytes) {
  if (bytes >= kSizeLimit)
    throw DeviceError("out of memory: the call needs 2^62 bytes or more to work in");
  return roundUp(static_cast<std::size_t>(std::max<Wide>(bytes, 1)), kArenaAlignment);
}

std::optional<Launch> planLaunch(Plan& plan, const Step& step, std::span<std::uint64_t> words) {
  if (step.when != kNoSize && plan.sizes(step.when) == 0) return {};
  Launch launch{plan.loaded->code->functions[step.function], {1, 1, 1}, step.threads, false, words};
  for (std::size_t d = 0; d < 3; ++d) {
    if (step.grid[d] != kNoSize) launch.grid[d] = clampToInt64(plan.sizes(step.grid[d]));
    if (launch.grid[d] <= 0) return {};
  }
  const Target target = plan.placement.target;
  const bool isGrid = target == Target::Cuda || target == Target::CudaSim;
  if (isGrid && !std::ranges::equal(launch.grid, kGridLimits, std::less_equal{})) {
    throw DeviceError(join("a GPU cannot launch a grid of ", Shape(launch.grid), " blocks"));
  }
  if (step.kind == StepKind::Launch && step.count != kNoSize)
    launch.sharedBytes = static_cast<int>(plan.sizes(step.count));
  launch.parallel = target == Target::Cpu && workOf(plan, step) >= kWorkForThreads;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (step.words[i].kind != Word::Kind::Size) continue;
    words[i] = static_cast<std::uint64_t>(plan.sizes(step.words[i].index));
  }
  return launch;
}

}  // namespace ndk::rt
