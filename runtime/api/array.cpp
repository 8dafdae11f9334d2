#include "ndk/array.h"

#include "runtime/api/convert.h"
#include "runtime/descriptor/evaluator.h"
#include "runtime/descriptor/message.h"
#include "runtime/device/devices.h"
#include "runtime/device/layout.h"

namespace ndk::detail {
namespace {

using rt::join;

/// Throws unless an array can have this shape.
std::size_t bytesOf(DType type, rt::Shape shape) {
  if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 0; })) {
    throw ArgumentError(join("an array cannot have the shape ", shape, ": a size is negative"));
  }
  const Wide bytes = rt::saturatingMul(rt::countOf(shape), sizeOf(type));
  if (bytes >= rt::kSizeLimit) {
    throw ArgumentError(join("a ", type, " array of shape ", shape, " is too large"));
  }
  return static_cast<std::size_t>(bytes);
}

rt::Shape shapeOf(const AnyView& view) { return rt::shapeOf(api::convert(view)); }

}  // namespace

std::shared_ptr<void> allocate(const AnyView& like, Stream stream, bool zeroed) {
  const std::size_t bytes = bytesOf(like.type, shapeOf(like));
  const auto buffer =
      std::make_shared<rt::Buffer>(like.device, bytes, stream, rt::Buffer::Kind::Array);
  if (zeroed) rt::zeroBytes(buffer->data(), like.device, bytes, stream);
  return {buffer, buffer->data()};
}

void copy(const AnyView& to, const AnyView& from, Stream stream) {
  const rt::ArrayRef target = api::convert(to);
  const rt::ArrayRef source = api::convert(from);
  for (const AnyView* view : {&to, &from}) {
    if (bytesOf(view->type, shapeOf(*view)) > 0 && view->data == nullptr) {
      throw ArgumentError("cannot copy to or from a view that has a null address");
    }
  }
  if (rt::mayOverlapItself(target))
    throw ArgumentError("cannot copy to a view that overlaps itself");
  if (!rt::mayOverlap(target, source)) return rt::copyArray(target, source, stream);
  const rt::Buffer buffer(from.device, bytesOf(from.type, shapeOf(from)), stream);
  rt::ArrayRef relay = source;
  relay.data = buffer.data();
  relay.strides = nullptr;
  rt::copyArray(relay, source, stream);
  rt::copyArray(target, relay, stream);
}

void checkDim(int dim, int rank) {
  if (dim < 0 || dim >= rank)
    throw ArgumentError(join("a view of rank ", rank, " has no dim ", dim));
}

void checkPermutation(const int* order, int rank) {
  for (int k = 0; k < rank; ++k) {
    checkDim(order[k], rank);
    if (std::count(order, order + k, order[k]) > 0) {
      throw ArgumentError(join("the order of a transposition has dim ", order[k], " twice"));
    }
  }
}

void checkReshape(const AnyView& view, const std::int64_t* shape, int rank) {
  const rt::Shape wanted(shape, rank);
  if (bytesOf(view.type, wanted) != bytesOf(view.type, shapeOf(view))) {
    throw ArgumentError(join("cannot reshape a view of shape ", shapeOf(view), " to ", wanted));
  }
  rt::ArrayRef rowMajor = api::convert(view);
  rowMajor.strides = nullptr;
  if (!rt::describeCopy(rowMajor, api::convert(view)).isOneBlock()) {
    throw ArgumentError("cannot reshape a view that is not row-major; copy it first");
  }
}

void refuseIndex(std::int64_t index, int dim, std::int64_t extent) {
  throw BoundsError(
      join("index ", index, " is out of range for dim ", dim, ", whose size is ", extent));
}

void refuseDeviceAccess(Device device) {
  throw ArgumentError(join("the host cannot read an element on ", device,
                           "; copy it with to(), to_vector() or item()"));
}

Slice resolveSlice(std::int64_t extent, std::int64_t begin, std::int64_t end, std::int64_t step) {
  if (step == 0) throw ArgumentError("the step of a slice cannot be 0");
  const Wide length = step > 0 ? Wide{end} - begin : Wide{begin} - end;
  if (length <= 0) return {0, 0};
  const Wide count = (length - 1) / (step > 0 ? step : -Wide{step}) + 1;
  const Wide last = begin + (count - 1) * step;
  if (std::min<Wide>(begin, last) < 0 || std::max<Wide>(begin, last) >= extent) {
    throw BoundsError(join("the slice ", begin, ":", end, ":", step,
                           " is out of range for a dim whose size is ", extent));
  }
  return {begin, static_cast<std::int64_t>(count)};
}

}  // namespace ndk::detail
