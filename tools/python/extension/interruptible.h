#pragma once

#include "runtime/bind/call.h"
#include "tools/python/extension/support.h"

namespace ndk::python {

/// A caller that drops the GIL while it waits, and on the main thread runs Python's signal handlers
/// meanwhile. Under Python's own handler for Ctrl-C, even a launch on the host is cut short.
class Interruptible : public rt::Caller {
 public:
  void beginWait() noexcept final;
  void endWait() noexcept final;
  const rt::StopFlag* stopFlag() final;
  void poll() final;

 protected:
  bool hasWaited() const { return thread_ != nullptr; }
  bool wasInterrupted() const { return wasInterrupted_; }

 private:
  PyThreadState* thread_ = nullptr;
  bool wasInterrupted_ = false;
};

/// Must be called once, before any `Interruptible` is used.
void findMainThread();

}  // namespace ndk::python
