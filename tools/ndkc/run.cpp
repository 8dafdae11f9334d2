#include <fmt/format.h>

#include "runtime/exec/kernel.h"
#include "tools/ndkc/array_format.h"
#include "tools/ndkc/commands.h"
#include "tools/ndkc/console.h"
#include "tools/ndkc/file_names.h"
#include "tools/ndkc/loading.h"
#include "tools/ndkc/npy.h"
#include "tools/ndkc/npz.h"

namespace ndk::cli {
namespace {

/// Runs a kernel on the host's arrays, and keeps the outputs that it allocates.
class HostCaller final : public rt::Caller {
 public:
  explicit HostCaller(LoadedCall& loaded) : loaded_(loaded) {}

  std::vector<NamedArray> run(rt::DeviceChoice device) {
    rt::Call call = loaded_.arguments.call();
    call.target = device.target;
    call.gpu = device.gpu;
    call.caller = this;
    loaded_.module.kernel(loaded_.kernel)->call(call);
    for (const auto& [parameter, buffer] : onGpu_) {
      const std::span<std::byte> bytes = allocated_.at(parameter).bytes();
      rt::copyBytes(bytes.data(), Device::cpu(), buffer.data(), buffer.device(), bytes.size());
    }

    const rt::Signature& signature = loaded_.info().signature;
    std::vector<NamedArray> results;
    for (const int parameter : signature.results) {
      const std::optional<HostArray>& given = loaded_.arguments.array(parameter);
      results.push_back(
          {signature.parameters[parameter].name, given ? *given : allocated_.at(parameter)});
    }
    return results;
  }

  void* allocateOutput(int parameter, DType type, rt::Shape shape, Device device) override {
    const HostArray array(type, {shape.begin(), shape.end()});
    allocated_.insert_or_assign(parameter, array);
    if (!device.is_cuda() || array.bytes().empty()) return array.bytes().data();
    return onGpu_.try_emplace(parameter, device, array.bytes().size()).first->second.data();
  }

  /// Compiling a generic kernel may have brought warnings.
  void endWait() noexcept override { printWarnings(loaded_.module); }

 private:
  LoadedCall& loaded_;
  std::map<int, HostArray> allocated_;
  std::map<int, rt::Buffer> onGpu_;  ///< The outputs of a kernel that was given no array.
};

void printResults(std::span<const NamedArray> results) {
  for (const auto& [name, array] : results) {
    const std::string text = formatArray(array);
    print(fmt::format("{} ={}{}\n", name, text.find('\n') == std::string::npos ? ' ' : '\n', text));
  }
}

}  // namespace

void run(const Invocation& invocation) {
  const rt::DeviceChoice device = chooseDevice(invocation.device);
  LoadedCall loaded = loadCall(invocation, Caching::On);

  // A file that cannot be written is reported before the work that it would hold.
  OutputFormat format{};
  std::optional<driver::AtomicFile> file;
  if (invocation.output) {
    format = outputFormatFor(*invocation.output, loaded.info().signature);
    file.emplace(*invocation.output);
  }

  const std::vector<NamedArray> results = HostCaller(loaded).run(device);
  printNote("ndkc: ran on " + describe(device));
  if (!file) return printResults(results);
  if (format == OutputFormat::Npy) {
    writeNpy(*file, results.front().array);
  } else {
    writeNpz(*file, results);
  }
  file->commit();
}

}  // namespace ndk::cli
