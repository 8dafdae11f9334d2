#pragma once

#include "runtime/bind/call.h"

namespace ndk::rt {

/// Tells a caller, which may be null, that something slow goes on for as long as this lives.
class Waiting {
 public:
  explicit Waiting(Caller* caller) : caller_(caller) {
    if (caller_) caller_->beginWait();
  }
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;
  ~Waiting() {
    if (caller_) caller_->endWait();
  }

 private:
  Caller* caller_;
};

}  // namespace ndk::rt
