#include "tools/python/extension/xla.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "ndk/error.h"
#include "runtime/device/devices.h"
#include "tools/python/extension/xla_ffi.h"

namespace ndk::python {
namespace {

/// Nothing leaves it, since XLA does not tell when it has dropped a program.
struct Offers {
  std::mutex mutex;
  std::map<std::string, PreparedCall, std::less<>> calls;
};

/// XLA's threads may still run while the process exits.
Offers& offers() {
  static auto* const all = new Offers;
  return *all;
}

const PreparedCall& offerFor(const xla::Attributes& attributes) {
  if (attributes.count == 1 && attributes.kinds[0] == xla::Attributes::kText) {
    const auto* name = static_cast<const xla::Text*>(attributes.values[0]);
    const std::lock_guard lock(offers().mutex);
    const auto found = offers().calls.find(std::string_view(name->data, name->size));
    if (found != offers().calls.end()) return found->second;
  }
  throw ArgumentError("this program calls a kernel that was traced in another process");
}

class XlaCall final : rt::Caller {
 public:
  XlaCall(const xla::CallFrame& frame, Stream stream, bool isOnGpu)
      : prepared_(offerFor(frame.attributes)), addresses_(prepared_.arrays.size()) {
    const xla::Buffer* const* next = frame.arguments.buffers;
    for (std::size_t k = 0; k < prepared_.numbers.size(); ++k) {
      if (!prepared_.numbers[k]) take(k, **next++);
    }
    next = frame.results.buffers;
    for (const int k : prepared_.kernel->signature().results) take(k, **next++);
    const auto isSet = [](const void* address) { return address != nullptr; };
    const auto first = std::ranges::find_if(addresses_, isSet);
    if (isOnGpu) device_ = first != addresses_.end() ? rt::gpuOf(*first) : rt::currentGpu();
    call_.stream = stream;
  }

  void run() {
    std::vector<rt::Argument> arguments;
    for (const std::optional<rt::Number>& number : prepared_.numbers)
      arguments.push_back(number ? rt::Argument::of(*number)
                                 : rt::Argument::of(arrayAt(arguments.size())));
    call_.arguments = arguments;
    call_.dummies = prepared_.dummies;
    call_.generics = prepared_.generics;
    if (prepared_.shape) call_.shape = *prepared_.shape;
    call_.target =
        prepared_.target.value_or(device_.is_cuda() ? rt::Target::Cuda : rt::Target::Cpu);
    call_.gpu = device_.is_cuda() ? device_.index() : -1;
    call_.deferred = prepared_.isDeferred;
    call_.caller = this;
    prepared_.kernel->call(call_);
  }

 private:
  void take(std::size_t parameter, const xla::Buffer& buffer) {
    const std::vector<std::int64_t>& shape = prepared_.arrays[parameter].shape;
    if (!std::ranges::equal(shape, std::span(buffer.dims, static_cast<std::size_t>(buffer.rank))))
      throw ArgumentError("XLA passes an array of another shape than was traced");
    addresses_[parameter] = std::ranges::count(shape, 0) != 0 ? nullptr : buffer.data;
  }

  rt::ArrayRef arrayAt(std::size_t parameter) const {
    const PreparedCall::Array& array = prepared_.arrays[parameter];
    return {.data = addresses_[parameter],
            .type = array.type,
            .rank = static_cast<int>(array.shape.size()),
            .device = device_,
            .shape = array.shape.data()};
  }

  void* allocateOutput(int parameter, DType, rt::Shape, Device device) override {
    if (device != device_) throw ArgumentError("`device=` cannot move a call that has no arrays");
    return addresses_[parameter];
  }

  const PreparedCall& prepared_;
  std::vector<void*> addresses_;
  Device device_ = Device::cpu();
  rt::Call call_;
};

template <bool isOnGpu>
xla::Error* handle(xla::CallFrame* frame) {
  if (const xla::Extension* query = frame->header.extension;
      query != nullptr && query->kind == xla::Extension::kMetadata) {
    query->metadata->version = {{sizeof(xla::Version)}, xla::kMajorVersion, xla::kMinorVersion};
    query->metadata->traits = 0;
    return nullptr;
  }
  xla::StreamRequest stream{{sizeof stream}, frame->context};
  if (xla::Error* error = isOnGpu ? frame->api->getStream(&stream) : nullptr) return error;
  try {
    XlaCall(*frame, static_cast<Stream>(stream.stream), isOnGpu).run();
    return nullptr;
  } catch (const std::exception& error) {
    xla::ErrorRequest request{{offsetof(xla::ErrorRequest, code) + sizeof(int)},
                              error.what(),
                              xla::ErrorRequest::kUnknown};
    return frame->api->createError(&request);
  }
}

}  // namespace

void offerToXla(std::string name, PreparedCall call) {
  const std::lock_guard lock(offers().mutex);
  offers().calls.try_emplace(std::move(name), std::move(call));
}

void defineXlaHandlers(nb::module_& module) {
  const auto capsuleOf = [](auto* handler) {
    return nb::capsule(reinterpret_cast<void*>(handler));
  };
  module.attr("xla_handlers") = nb::make_tuple(capsuleOf(handle<false>), capsuleOf(handle<true>));
}

}  // namespace ndk::python
