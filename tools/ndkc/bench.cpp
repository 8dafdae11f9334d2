#include <fmt/format.h>

#include <algorithm>

#include "compiler/driver/instance.h"
#include "compiler/driver/large_stack.h"
#include "compiler/driver/likely_call.h"
#include "ndk/error.h"
#include "runtime/exec/kernel.h"
#include "tools/ndkc/commands.h"
#include "tools/ndkc/console.h"
#include "tools/ndkc/loading.h"
#include "tools/ndkc/random_inputs.h"
#include "tools/ndkc/timing.h"

namespace ndk::cli {
namespace {

/// For a `:` dim or an integer scalar that is not given.
constexpr std::int64_t kSmallSize = 8;

/// The sizes of the call. A dummy is unbound if it follows the size that stands in for it.
rt::Binding bindSizes(const rt::Signature& signature, const rt::Call& given) {
  const rt::Binding sizes = rt::imagine(signature, given, {kSmallSize, DType::Float32}, 1);
  const rt::Binding other = rt::imagine(signature, given, {2 * kSmallSize, DType::Float32}, 1);
  std::vector<std::string> missing;
  for (std::size_t i = 0; i < sizes.dummies.size(); ++i) {
    if (sizes.dummies[i] != other.dummies[i]) missing.push_back(signature.dummies[i] + "=1024");
  }
  if (sizes.leading != other.leading) missing.emplace_back("--shape 1024,1024");
  if (missing.empty()) return sizes;
  throw ArgumentError(fmt::format("`{}` has sizes that are unbound; give them, as in {}",
                                  signature.name, fmt::join(missing, " ")));
}

/// A call whose arrays, outputs included, all lie on one device, so that repeating it moves
/// nothing.
class Trial {
 public:
  Trial(LoadedCall& loaded, const rt::Binding& sizes, std::span<const IntegerRange> ranges,
        rt::DeviceChoice choice)
      : call_(loaded.arguments.call()), arguments_(call_.arguments.begin(), call_.arguments.end()) {
    const std::vector<rt::Parameter>& parameters = loaded.info().signature.parameters;
    arrays_.reserve(parameters.size());
    for (int i = 0; i < std::ssize(parameters); ++i) {
      const rt::Binding::Value& value = sizes.values[i];
      if (parameters[i].role == rt::Role::Scratch) continue;
      if (parameters[i].isScalarInput()) {
        if (!loaded.arguments.isGiven(i) && parameters[i].defaultBits.empty())
          inventScalar(i, parameters[i].name, value.type);
        continue;
      }
      const Shape shape(value.shape().begin(), value.shape().end());
      if (const auto& given = loaded.arguments.array(i)) {
        arrays_.push_back(*given);
      } else if (parameters[i].role == rt::Role::Output) {
        arrays_.emplace_back(value.type, shape);
      } else {
        arrays_.push_back(randomArray(value.type, shape, ranges[i], i));
      }
      bytes_ += arrays_.back().bytes().size() * (parameters[i].role == rt::Role::InPlace ? 2 : 1);
      arguments_[i] = rt::Argument::of(place(arrays_.back(), deviceOf(choice)));
    }
    generics_.assign(sizes.generics.begin(), sizes.generics.end());
    call_.generics = generics_;
    call_.arguments = arguments_;
    call_.target = choice.target;
    call_.gpu = choice.gpu;
  }

  rt::Call call() const { return call_; }
  /// Of all the arrays; one that is updated in place counts twice.
  std::size_t bytes() const { return bytes_; }
  /// The scalars that it chose, such as " dt=0.5".
  const std::string& invented() const { return invented_; }

 private:
  void inventScalar(int parameter, const std::string& name, DType type) {
    const rt::Number value = isFloat(type) || isComplex(type)
                                 ? rt::Number::ofReal(0.5)
                                 : rt::Number::ofInteger(std::min<Wide>(kSmallSize, maxOf(type)));
    arguments_[parameter] = rt::Argument::of(value);
    invented_ += fmt::format(" {}={}", name, rt::toString(value));
  }

  rt::ArrayRef place(const HostArray& array, Device device) {
    rt::ArrayRef ref = array.ref();
    if (!device.is_cuda()) return ref;
    ref.data = buffers_.emplace_back(device, array.bytes().size()).data();
    ref.device = device;
    rt::copyBytes(ref.data, device, array.bytes().data(), Device::cpu(), array.bytes().size());
    return ref;
  }

  rt::Call call_;
  std::vector<rt::Argument> arguments_;
  std::vector<std::optional<DType>> generics_;
  std::vector<HostArray> arrays_;
  std::vector<rt::Buffer> buffers_;
  std::size_t bytes_ = 0;
  std::string invented_;
};

/// Divides the range of each index array by four; false if none can shrink.
bool narrow(std::span<IntegerRange> ranges) {
  bool narrowed = false;
  for (IntegerRange& range : ranges) {
    if (range.extent.value_or(0) <= 1) continue;
    range.extent = std::max<std::int64_t>(*range.extent / 4, 1);
    narrowed = true;
  }
  return narrowed;
}

/// A trial that has run once. A kernel may scale or shift the indices that it reads, so their range
/// is narrowed until they fit.
std::unique_ptr<Trial> warmTrial(LoadedCall& loaded, const rt::Kernel& kernel,
                                 const rt::Binding& sizes, rt::DeviceChoice choice) {
  std::vector<IntegerRange> ranges = driver::onLargeStack([&] {
    const sema::Instance instance = driver::instanceFor(loaded.info(), sizes);
    return integerRanges(loaded.module.compilation().analyse(loaded.kernel, instance).kernel,
                         sizes);
  });
  printWarnings(loaded.module);
  for (int i = 0; i < std::ssize(ranges); ++i) {
    if (loaded.arguments.isGiven(i) || !isInteger(sizes.values[i].type)) ranges[i] = {};
  }
  while (true) {
    auto trial = std::make_unique<Trial>(loaded, sizes, ranges, choice);
    try {
      kernel.call(trial->call());
      return trial;
    } catch (const BoundsError&) {
      if (!narrow(ranges)) throw;
    }
  }
}

struct Measurement {
  std::string kernel;
  std::string device;
  std::string arguments;
  double seconds = 0;
  std::size_t bytes = 0;
  double copyRate = 0;

  double rate() const { return static_cast<double>(bytes) / seconds; }
};

std::string jsonString(std::string_view text) {
  std::string json = "\"";
  for (const unsigned char c : text) {
    const bool plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
    json += plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\u{:04x}", c);
  }
  return json + '"';
}

std::string asJson(const Measurement& m) {
  return fmt::format(
      R"({{"kernel": {}, "device": {}, "arguments": {}, "seconds": {:.6g}, "bytes": {}, )"
      R"("gb_per_second": {:.6g}, "copy_gb_per_second": {:.6g}, "share_of_copy_rate": {:.4g}}})"
      "\n",
      jsonString(m.kernel), jsonString(m.device), jsonString(m.arguments), m.seconds, m.bytes,
      m.rate() / 1e9, m.copyRate / 1e9, m.rate() / m.copyRate);
}

std::string asText(const Measurement& m) {
  const std::string time = m.seconds < 1e-3 ? fmt::format("{:.2f} us", m.seconds * 1e6)
                                            : fmt::format("{:.3f} ms", m.seconds * 1e3);
  return fmt::format("{} on {}{}\n{}, {:.1f} GB/s, {:.0f}% of the copy rate ({:.1f} GB/s)\n",
                     m.kernel, m.device, m.arguments.empty() ? "" : ", for " + m.arguments, time,
                     m.rate() / 1e9, 100 * m.rate() / m.copyRate, m.copyRate / 1e9);
}

Measurement timeKernel(LoadedCall& loaded, rt::DeviceChoice choice) {
  const rt::Signature& signature = loaded.info().signature;
  const rt::Binding sizes = bindSizes(signature, loaded.arguments.call());
  const std::shared_ptr<rt::Kernel> kernel = loaded.module.kernel(loaded.kernel);
  const std::unique_ptr<Trial> trial = warmTrial(loaded, *kernel, sizes, choice);
  rt::Call call = trial->call();
  call.deferred = true;
  const double seconds = secondsFor(deviceOf(choice), [&] { kernel->call(call); });
  synchronize();
  std::string arguments = driver::describeCall(signature, sizes) + trial->invented();
  arguments.erase(0, arguments.find_first_not_of(' '));
  return {signature.name, describe(choice), arguments, seconds, trial->bytes()};
}

}  // namespace

void bench(const Invocation& invocation) {
  const rt::DeviceChoice choice = chooseDevice(invocation.device);
  LoadedCall loaded = loadCall(invocation, Caching::On);
  Measurement measurement = timeKernel(loaded, choice);
  measurement.copyRate = copyRate(deviceOf(choice));
  print(invocation.json ? asJson(measurement) : asText(measurement));
}

}  // namespace ndk::cli
