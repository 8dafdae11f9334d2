#include "compiler/driver/large_stack.h"

#include "runtime/support/stack.h"

namespace ndk::driver {

void runOnLargeStack(const std::function<void()>& work) {
  constexpr std::size_t kStackBytes = std::size_t{512} << 20;
  rt::Stack(kStackBytes).run(work);
}

}  // namespace ndk::driver
