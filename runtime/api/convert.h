#pragma once

#include "ndk/call.h"
#include "runtime/bind/call.h"

/// From the public interface's types to the runtime's.
namespace ndk::api {

inline rt::ArrayRef convert(const detail::AnyView& view) {
  return {view.data, view.type,   view.readOnly, false,
          view.rank, view.device, view.shape,    view.strides};
}

rt::Argument convert(const detail::Argument& argument);

/// Sets the device, stream and checking of a call whose arguments are set. `prefersGpu` says where
/// it runs if neither those nor `options` do.
void applyOptions(const Options& options, const rt::Signature& signature, bool prefersGpu,
                  rt::Call& call);

/// Allocates each output into the next of `results`.
class ResultAllocator final : public rt::Caller {
 public:
  ResultAllocator(detail::Result* results, Stream stream) : next_(results), stream_(stream) {}
  void* allocateOutput(int parameter, DType type, rt::Shape shape, Device device) override;

 private:
  detail::Result* next_;
  Stream stream_;
};

}  // namespace ndk::api
