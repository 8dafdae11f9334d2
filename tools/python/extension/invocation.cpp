#include "tools/python/extension/invocation.h"

#include <algorithm>

#include "compiler/driver/compilation.h"
#include "compiler/driver/likely_call.h"
#include "ndk/error.h"
#include "runtime/exec/staging.h"
#include "tools/python/extension/literals.h"

namespace ndk::python {
namespace {

bool isOnGpu(const Operand& operand) {
  return operand.library != nullptr && operand.array.device.is_cuda();
}

bool isWrittenArray(const Operand& operand) {
  return operand.written && operand.library != nullptr;
}

}  // namespace

void Invocation::readArguments() {
  const std::size_t count = signature_.parameters.size();
  for (std::size_t k = 0; k < count; ++k) {
    Operand& operand = operands_[k];
    if (!operand.object.is_valid()) continue;
    const rt::Parameter& parameter = signature_.parameters[k];
    operand.name = parameter.name;
    operand.written = parameter.role != rt::Role::Input;
    operand.library = libraryOf(operand.object);
    if (operand.library == nullptr) continue;
    operand.needsGradient = &needsGradient_;
    readArray(operand);
    operand.array.portable = parameter.isScalarInput() && !operand.array.device.is_cuda();
    if (model_ == nullptr || (model_->array.portable && !operand.array.portable)) model_ = &operand;
  }
  chooseStream();
  for (std::size_t k = 0; k < count; ++k) {
    if (operands_[k].library == nullptr) continue;
    acquireArray(operands_[k], call_.stream);
    arguments_[k].kind = rt::Argument::Kind::Array;
    arguments_[k].array = operands_[k].array;
  }
  readLiterals();
  if (std::ranges::any_of(operands_, &Operand::staged)) [[unlikely]]
    checkStagedOutputs();
}

void Invocation::readLiterals() {
  const std::size_t count = signature_.parameters.size();
  for (std::size_t k = 0; k < count; ++k) {
    if (operands_[k].object.is_valid() && operands_[k].library == nullptr) readLiteral(k);
  }
  call_.arguments = {arguments_.begin(), count};
  call_.dummies = dummies_;
  call_.generics = generics_;
}

/// The runtime sees only the copy of a staged array, which overlaps nothing.
void Invocation::checkStagedOutputs() {
  for (std::size_t p = 0; p < signature_.parameters.size(); ++p) {
    for (std::size_t q = p + 1; q < signature_.parameters.size(); ++q) {
      const Operand& a = operands_[p];
      const Operand& b = operands_[q];
      if (!isWrittenArray(a) || !isWrittenArray(b)) continue;
      rt::requireApart(signature_, p, a.library->footprintOf(a), q, b.library->footprintOf(b));
    }
  }
}

/// The first array on the GPU of the call, of those whose library tells, gives the stream.
void Invocation::chooseStream() {
  if (call_.gpu >= 0) gpu_ = Device::cuda(call_.gpu);
  for (const Operand& operand : operands_) {
    if (!isOnGpu(operand)) continue;
    if (!gpu_) gpu_ = operand.array.device;
    if (stream_.is_valid()) return;
    if (operand.array.device != *gpu_) continue;
    if (const std::optional<Stream> stream = operand.library->currentStream(operand)) {
      call_.stream = *stream;
      leader_ = &operand;
      return;
    }
  }
}

/// A generic that no array and no keyword binds takes the widest kind among its literals.
DType Invocation::typeFor(const rt::Parameter& parameter, Operand& operand) {
  if (parameter.generic < 0) return parameter.type;
  if (!generics_.empty() && generics_[parameter.generic]) return *generics_[parameter.generic];
  const auto sharesType = [&](const Operand& other) {
    return other.object.is_valid() &&
           signature_.parameters[&other - operands_.begin()].generic == parameter.generic;
  };
  for (const Operand& other : operands_) {
    if (sharesType(other) && other.library != nullptr) return other.array.type;
  }
  DType type = naturalTypeOf(operand);
  nb::list literals;
  for (Operand& other : operands_) {
    if (!sharesType(other)) continue;
    literals.append(nb::make_tuple(other.object, toText(nameOf(naturalTypeOf(other)))));
  }
  if (literals.size() > 1) type = dtypeNamed(viewOf(helper("common_type")(literals))).value();
  generics_.resize(signature_.generics.size());
  generics_[parameter.generic] = type;
  return type;
}

void Invocation::readLiteral(std::size_t index) {
  const rt::Parameter& parameter = signature_.parameters[index];
  Operand& operand = operands_[index];
  if (parameter.role == rt::Role::Output) {
    refuse(parameter.name,
           "is an output, so it needs an array, but got a " + typeNameOf(operand.object));
  }
  const DType type = typeFor(parameter, operand);
  if (parameter.isScalarInput()) {
    const std::optional<rt::Number> number = toNumber(operand.object);
    if (!number) refuse(parameter.name, "needs a number, but got a " + typeNameOf(operand.object));
    arguments_[index] = rt::Argument::of(*number);
  } else {
    convertLiteral(operand, type);
    arguments_[index] = rt::Argument::of(operand.array);
  }
}

/// Puts the kernel after the work on the arrays' own streams. True if any of those differs from
/// the call's; exactly these are then left in `Operand::stream`.
bool Invocation::joinStreams() {
  bool joined = false;
  for (Operand& operand : operands_) {
    if (!isOnGpu(operand)) continue;
    const Device device = operand.array.device;
    const bool follows = leader_ != nullptr && operand.library == leader_->library &&
                         operand.stream == leader_->stream && device == *gpu_;
    if (follows) continue;
    if (!operand.stream && (!stream_.is_valid() || device != *gpu_)) {
      operand.stream = operand.library->currentStream(operand);
      mustWait_ = mustWait_ || !operand.stream;
    }
    if (!operand.stream) continue;
    if (device != *gpu_) {
      const Unlocked unlocked;
      rt::waitForStream(device, *std::exchange(operand.stream, std::nullopt));
    } else if (numberOf(*operand.stream) != numberOf(call_.stream) &&
               !rt::isCapturing(device, call_.stream)) {
      rt::orderStreams(device, *operand.stream, call_.stream);
      joined = true;
    }
  }
  return joined;
}

void Invocation::finish(bool joined) {
  for (Operand& operand : operands_) {
    if (isWrittenArray(operand)) operand.library->markWritten(operand);
    if (joined && operand.stream && numberOf(*operand.stream) != numberOf(call_.stream)) {
      rt::orderStreams(operand.array.device, call_.stream, *operand.stream);
    }
  }
  if (mustWait_ && !rt::isCapturing(*gpu_, call_.stream)) {
    const Unlocked unlocked;
    rt::waitForStream(*gpu_, call_.stream);
  }
}

nb::object Invocation::results() {
  const auto result = [&](int index) {
    const Operand& operand = operands_[index];
    return operand.library != nullptr ? nb::borrow(operand.object) : operand.keep;
  };
  const std::vector<int>& indices = signature_.results;
  if (indices.empty()) return nb::none();
  if (indices.size() == 1) return result(indices[0]);
  nb::object tuple = owned(PyTuple_New(std::ssize(indices)));
  for (std::size_t k = 0; k < indices.size(); ++k) {
    PyTuple_SET_ITEM(tuple.ptr(), k, result(indices[k]).release().ptr());
  }
  return tuple;
}

nb::object Invocation::run() {
  readArguments();
  if (needsGradient_) [[unlikely]]
    return {};
  // The profiler's record lasts as long as this object.
  const nb::object record =
      model_ != nullptr ? model_->library->record(signature_.name) : nb::object();
  const bool joined = gpu_ && joinStreams();
  call_.caller = this;
  try {
    compiled_.kernel().call(call_);
  } catch (const BoundsError&) {
    finish(joined);
    throw;
  } catch (const nb::python_error&) {
    if (wasInterrupted()) finish(joined);
    throw;
  }
  finish(joined);
  if (hasWaited()) {
    for (const std::string& warning : compiled_.module().takeWarnings()) warn(warning);
  }
  return results();
}

std::string Invocation::explain() {
  readArguments();
  const bool onGpu = call_.target
                         ? call_.target == rt::Target::Cuda || call_.target == rt::Target::CudaSim
                         : gpu_ || model_ == nullptr;
  const rt::Target target = onGpu ? rt::Target::Cuda : rt::Target::Cpu;
  const Unlocked unlocked;
  const driver::Module& module = compiled_.module();
  const bool blank = dummies_.empty() && generics_.empty() && !call_.shape &&
                     std::ranges::none_of(operands_, &nb::handle::is_valid, &Operand::object);
  if (blank) return module.explain(compiled_.index(), target, nullptr);
  const sema::KernelInfo& info = module.compilation().info(compiled_.index());
  const rt::Binding binding = driver::likelyCall(info, call_, target);
  return module.explain(compiled_.index(), target, &binding);
}

Allocation Invocation::allocate(DType type, rt::Shape shape, Device device) {
  Request request{.type = type, .shape = shape, .device = device};
  const bool modelled = model_ != nullptr && model_->array.device.is_cuda() == device.is_cuda();
  if (modelled) request.like = model_->object;
  if (device.is_cuda() && (!gpu_ || device == *gpu_)) {
    request.stream = call_.stream;
    request.streamOwner = stream_;
    if (modelled && model_ != leader_) {
      const std::optional<Stream> current = model_->library->currentStream(*model_);
      request.streamIsCurrent = current && numberOf(*current) == numberOf(call_.stream);
    }
  }
  try {
    return (modelled ? *model_->library : defaultLibrary(device)).allocate(request);
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    raiseFrom(error, "DeviceError",
              "cannot allocate a " + std::string(nameOf(type)) + " array of shape " +
                  std::string(viewOf(nb::repr(toTuple(shape)))) + " on " + device.name() + " (" +
                  summaryOf(error) + ")");
  }
}

void* Invocation::allocateOutput(int parameter, DType type, rt::Shape shape, Device device) {
  Allocation output = allocate(type, shape, device);
  operands_[parameter].keep = std::move(output.object);
  return output.data;
}

void* Invocation::allocateTemporary(std::size_t bytes, Device device) {
  if (model_ == nullptr || model_->array.device != device || !model_->library->lendsTemporaries()) {
    return nullptr;
  }
  const std::int64_t shape[] = {static_cast<std::int64_t>(bytes)};
  Allocation memory = allocate(DType::UInt8, shape, device);
  temporaries_.push_back(std::move(memory.object));
  return memory.data;
}

}  // namespace ndk::python
