#pragma once

#include "compiler/interp/bytecode.h"
#include "runtime/descriptor/descriptor.h"

namespace ndk::interp {

/// Where one run of a program stands.
struct Thread {
  explicit Thread(const Program& program) : registers(program.registers), next(program.start) {}

  std::int64_t integer(Value value) const {
    return static_cast<std::int64_t>(registers[value.place]);
  }
  Bits get(Value value) const {
    return {registers[value.place], isComplex(value.type) ? registers[value.place + 1] : 0};
  }
  void set(Value value, Bits bits) {
    registers[value.place] = bits.real;
    if (isComplex(value.type)) registers[value.place + 1] = bits.imag;
  }

  std::vector<std::uint64_t> registers;
  std::uint32_t next;
};

/// The world outside the registers.
class Host {
 public:
  explicit Host(const rt::StopFlag& stop) : stop_(stop) {}
  virtual ~Host() = default;
  virtual void perform(const Effect& effect, Thread& thread) = 0;
  virtual bool hasFailed() const = 0;
  bool mustStop() const { return stop_.load(std::memory_order_relaxed); }

 private:
  const rt::StopFlag& stop_;
};

/// Runs `thread` up to its next barrier or statement of its whole warp, which it gives, or to its
/// end. Once the host must stop, the next jump is that end.
const Effect* resume(const Program& program, Thread& thread, Host& host);

}  // namespace ndk::interp
