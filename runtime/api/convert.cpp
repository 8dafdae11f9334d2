#include "runtime/api/convert.h"

#include "runtime/descriptor/message.h"

namespace ndk::api {

rt::Argument convert(const detail::Argument& argument) {
  using Kind = detail::Argument::Kind;
  using rt::Number;
  switch (argument.kind) {
    case Kind::Array: return rt::Argument::of(convert(argument.array));
    case Kind::Signed:
      return rt::Argument::of(Number::ofInteger(static_cast<std::int64_t>(argument.integer)));
    case Kind::Unsigned: return rt::Argument::of(Number::ofInteger(argument.integer));
    case Kind::Real: return rt::Argument::of(Number::ofReal(argument.real));
    case Kind::Complex: return rt::Argument::of(Number::ofComplex(argument.real, argument.imag));
    default: return {};
  }
}

void applyOptions(const Options& options, const rt::Signature& signature, bool prefersGpu,
                  rt::Call& call) {
  call.stream = options.stream;
  call.deferred = options.deferred;
  std::optional<Device> device = options.device;
  for (std::size_t p = 0; !device && p < call.arguments.size(); ++p) {
    if (rt::decidesPlace(signature.parameters[p], call.arguments[p])) return;
  }
  if (!device) device = prefersGpu ? Device::best() : Device::cpu();
  if (device->index() < 0) throw DeviceError(rt::join("there is no ", *device));
  call.target = device->is_cuda() ? rt::Target::Cuda : rt::Target::Cpu;
  call.gpu = device->index();
}

void* ResultAllocator::allocateOutput(int, DType type, rt::Shape shape, Device device) {
  detail::Result& result = *next_++;
  result.device = device;
  result.type = type;
  result.rank = static_cast<int>(shape.size());
  std::ranges::copy(shape, result.shape);
  result.memory =
      detail::allocate({nullptr, type, false, result.rank, device, result.shape}, stream_, false);
  return result.memory.get();
}

}  // namespace ndk::api

namespace ndk::detail {

void Result::refuse(DType wanted, int wantedRank) const {
  throw ArgumentError(rt::join("the result is a ", type, " array of rank ", rank, ", not a ",
                               wanted, " one of rank ", wantedRank));
}

}  // namespace ndk::detail
