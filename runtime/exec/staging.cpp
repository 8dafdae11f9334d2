#include "runtime/exec/staging.h"

#include <algorithm>
#include <deque>

#include "runtime/descriptor/message.h"
#include "runtime/exec/waiting.h"

namespace ndk::rt {
namespace {

/// Null for a scalar on the host, whose value is taken before anything runs.
const ArrayRef* memoryOf(const Signature& signature, const Call& call, std::size_t p) {
  const Argument& argument = call.arguments[p];
  if (argument.kind != Argument::Kind::Array) return nullptr;
  const bool isValue = signature.parameters[p].isScalarInput() && !argument.array.device.is_cuda();
  return isValue ? nullptr : &argument.array;
}

/// A packed array that stands in for another. A dim of stride 0 is held once, and keeps that
/// stride.
class StandIn {
 public:
  StandIn(const ArrayRef& original, Device device, Stream stream) : original_(original) {
    const Dims strides = stridesOf(original);
    for (int d = 0; d < original.rank; ++d) {
      shape_[d] = original.shape[d];
      heldShape_[d] = strides[d] == 0 ? std::min<std::int64_t>(shape_[d], 1) : shape_[d];
    }
    original_.shape = heldShape_.data();
    strides_ = packedStrides(original_);
    for (int d = 0; d < original.rank; ++d) {
      if (strides[d] == 0) strides_[d] = 0;
    }
    const auto count = static_cast<std::size_t>(countOf(shapeOf(original_)));
    buffer_ = Buffer(device, count * sizeOf(original.type), stream);
  }
  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;

  ArrayRef array() const { return withShape(shape_); }
  bool isForHost() const { return !original_.device.is_cuda(); }
  void setOriginal(void* data) { original_.data = data; }
  void copyIn() const { copyArray(withShape(heldShape_), original_, buffer_.stream()); }
  void copyBack() const { copyArray(original_, withShape(heldShape_), buffer_.stream()); }

 private:
  ArrayRef withShape(const Dims& shape) const {
    return {buffer_.data(), original_.type,   false,        true,
            original_.rank, buffer_.device(), shape.data(), strides_.data()};
  }

  ArrayRef original_;
  Dims shape_{};
  Dims heldShape_{};
  Dims strides_{};
  Buffer buffer_;
};

/// Stands between the kernel and the real caller.
class Stage final : public Caller {
 public:
  Stage(const Call& call, const Placement& placement) : call_(call), placement_(placement) {}

  /// Gives the copy that takes the place of `array`.
  ArrayRef replace(const ArrayRef& array, const Parameter& parameter) {
    StandIn& standIn = standIns_.emplace_back(array, placement_.device, call_.stream);
    if (parameter.role != Role::Output || !parameter.initialised) standIn.copyIn();
    if (parameter.role != Role::Input) written_.push_back(&standIn);
    return standIn.array();
  }

  bool copiesToHost() const { return std::ranges::any_of(written_, &StandIn::isForHost); }

  void copyBack() const {
    for (const StandIn* standIn : written_) standIn->copyBack();
  }

  void* allocateOutput(int parameter, DType type, Shape shape, Device device) override {
    if (placement_.results == device)
      return call_.caller->allocateOutput(parameter, type, shape, device);
    const auto rank = static_cast<int>(shape.size());
    StandIn& standIn = standIns_.emplace_back(
        ArrayRef{nullptr, type, false, false, rank, placement_.results, shape.data()}, device,
        call_.stream);
    standIn.setOriginal(call_.caller->allocateOutput(parameter, type, shape, placement_.results));
    written_.push_back(&standIn);
    return standIn.array().data;
  }

  void* allocateTemporary(std::size_t bytes, Device device) override {
    return device == placement_.results ? call_.caller->allocateTemporary(bytes, device) : nullptr;
  }

  void beginWait() noexcept override { call_.caller->beginWait(); }
  void endWait() noexcept override { call_.caller->endWait(); }
  const StopFlag* stopFlag() override { return call_.caller->stopFlag(); }
  void poll() override { call_.caller->poll(); }

 private:
  const Call& call_;
  const Placement& placement_;
  std::deque<StandIn> standIns_;
  std::vector<const StandIn*> written_;
};

}  // namespace

void requireApart(const Signature& signature, std::size_t p, const Footprint& a, std::size_t q,
                  const Footprint& b) {
  if (!a.mayOverlap(b)) return;
  refuse(signature, "the outputs ", quoted(signature.parameters[p].name), " and ",
         quoted(signature.parameters[q].name), " overlap; each needs memory of its own");
}

ParameterSet overlappingInputs(const Signature& signature, const Call& call) {
  ParameterSet inputs = 0;
  for (std::size_t p = 0; p < call.arguments.size(); ++p) {
    const ArrayRef* output = memoryOf(signature, call, p);
    if (!output || signature.parameters[p].role == Role::Input) continue;
    const Footprint written(*output);
    for (std::size_t q = 0; q < call.arguments.size(); ++q) {
      const ArrayRef* other = memoryOf(signature, call, q);
      if (!other) continue;
      if (signature.parameters[q].role == Role::Input) {
        if (written.mayOverlap(Footprint(*other))) inputs |= setOf(q);
      } else if (q > p) {
        requireApart(signature, p, written, q, Footprint(*other));
      }
    }
  }
  return inputs;
}

ParameterSet misplacedArrays(const Signature& signature, const Call& call, Device device) {
  ParameterSet arrays = 0;
  for (std::size_t p = 0; p < call.arguments.size(); ++p) {
    const ArrayRef* array = memoryOf(signature, call, p);
    if (!array || signature.parameters[p].isScalarInput()) continue;
    if (array->device != device || !isAligned(*array)) arrays |= setOf(p);
  }
  return arrays;
}

void callOnCopies(const Kernel& kernel, const Call& call, const Placement& placement,
                  ParameterSet copied) {
  Stage stage(call, placement);
  std::vector<Argument> arguments(call.arguments.begin(), call.arguments.end());
  {
    const Waiting waiting(call.caller);
    for (std::size_t p = 0; p < arguments.size(); ++p) {
      ArrayRef& array = arguments[p].array;
      if (copied & setOf(p)) array = stage.replace(array, kernel.signature().parameters[p]);
      array.portable = true;  // So that the inner call allocates where it runs.
    }
  }
  Call inner = call;
  inner.arguments = arguments;
  inner.target = placement.target;
  inner.gpu = placement.device.index();
  inner.caller = call.caller ? &stage : nullptr;
  kernel.call(inner);
  Waiting waiting(call.caller);
  if (stage.copiesToHost() && placement.device.is_cuda()) {
    Backend& gpu = backendOf(placement.device);
    const Backend::Scope scope(gpu);
    waiting.await(gpu, call.stream);
  }
  stage.copyBack();
}

}  // namespace ndk::rt
