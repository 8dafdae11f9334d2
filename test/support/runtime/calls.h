#pragma once

#include <gtest/gtest.h>

#include <map>
#include <numeric>

#include "compiler/driver/module.h"
#include "ndk/array.h"
#include "runtime/exec/kernel.h"

/// Short ways to make calls through the runtime's own interface.
namespace ndk::test {

inline driver::Module moduleOf(std::string source) {
  return {"k.ndk", std::move(source), {.useDiskCache = false}};
}

/// It refers to `view`, which must last until the call returns.
template <class T, int Rank>
rt::Argument arg(const View<T, Rank>& view) {
  return rt::Argument::of(rt::ArrayRef{view.erased().data, dtype_of<T>(), std::is_const_v<T>, false,
                                       Rank, view.device(), view.shape().data(),
                                       view.strides().data()});
}
inline rt::Argument arg(std::integral auto value) {
  return rt::Argument::of(rt::Number::ofInteger(value));
}
inline rt::Argument arg(double value) { return rt::Argument::of(rt::Number::ofReal(value)); }
inline rt::Argument arg(const rt::Argument& argument) { return argument; }

template <class... Values>
void run(const rt::Kernel& kernel, rt::Call call, const Values&... values) {
  const std::vector<rt::Argument> arguments = {arg(values)...};
  call.arguments = arguments;
  kernel.call(call);
}

/// 0, 1, 2 and so on.
template <class T = int, int Rank>
Array<T, Rank> counting(const std::int64_t (&shape)[Rank], Device device = Device::cpu()) {
  const auto host = Array<T, Rank>::zeros(std::to_array(shape), Device::cpu());
  std::iota(host.data(), host.data() + host.size(), T{});
  return device.is_cuda() ? host.to(device) : host;
}

/// Allocates outputs full of rubbish, and checks that waits are bracketed as promised.
class Outputs : public rt::Caller {
 public:
  explicit Outputs(Stream stream = nullptr) : stream_(stream) {}

  void* allocateOutput(int parameter, DType type, rt::Shape extents, Device device) override {
    EXPECT_FALSE(waiting_);
    shape.assign(extents.begin(), extents.end());
    const std::vector<char> rubbish(
        std::reduce(shape.begin(), shape.end(), std::int64_t{sizeOf(type)}, std::multiplies{}),
        0x5A);
    const rt::Buffer& buffer = buffers[parameter] = rt::Buffer(device, rubbish.size(), stream_);
    rt::copyBytes(buffer.data(), device, rubbish.data(), Device::cpu(), rubbish.size(), stream_);
    return buffer.data();
  }
  void beginWait() noexcept override { EXPECT_FALSE(std::exchange(waiting_, true)); }
  void endWait() noexcept override { EXPECT_TRUE(std::exchange(waiting_, false)); }

  /// The elements of the last output.
  template <class T = int>
  std::vector<T> values() const {
    const rt::Buffer& buffer = buffers.rbegin()->second;
    const std::int64_t count =
        std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{});
    return View<T, 1>(static_cast<T*>(buffer.data()), {count}, buffer.device()).to_vector(stream_);
  }

  std::map<int, rt::Buffer> buffers;
  std::vector<std::int64_t> shape;  ///< Of the last output.

 private:
  Stream stream_;
  bool waiting_ = false;
};

/// The message of the `Expected` that `action` throws.
template <class Expected, class Action>
std::string messageOf(Action action) {
  try {
    action();
  } catch (const Expected& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

#define EXPECT_ERROR(Type, statement, text) \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, text, ndk::test::messageOf<Type>([&] { statement; }))

}  // namespace ndk::test
