#include "compiler/interp/machine.h"

#include <bit>

#include "compiler/interp/elements.h"
#include "compiler/support/invariant.h"

namespace ndk::interp {
namespace {

using Word = std::uint64_t;

std::int64_t asSigned(Word word) { return static_cast<std::int64_t>(word); }
float asFloat(Word word) { return std::bit_cast<float>(static_cast<std::uint32_t>(word)); }
double asDouble(Word word) { return std::bit_cast<double>(word); }

Word wordOf(bool value) { return value ? 1 : 0; }
Word wordOf(std::int64_t value) { return static_cast<Word>(value); }
Word wordOf(float value) { return std::bit_cast<std::uint32_t>(value); }
Word wordOf(double value) { return std::bit_cast<Word>(value); }

Word evaluate(const Instruction& instruction, const Word* registers) {
  const Bits operands[] = {
      {registers[instruction.a]}, {registers[instruction.b]}, {registers[instruction.c]}};
  return ir::evaluate(instruction.operation, operands).real;
}

/// Inlined, so that the loop in `resume` dispatches only once.
[[gnu::always_inline]] inline Word compute(const Instruction& instruction, const Word* registers) {
  const Word a = registers[instruction.a];
  const Word b = registers[instruction.b];
  const ir::Type type = instruction.operation.result;
  switch (instruction.opcode) {
    case Opcode::Move: return a;
    case Opcode::Select: return a != 0 ? b : registers[instruction.c];
    case Opcode::Wrap: return fromLowBits(a, type);
    case Opcode::Add: return fromLowBits(a + b, type);
    case Opcode::Sub: return fromLowBits(a - b, type);
    case Opcode::Mul: return fromLowBits(a * b, type);
    case Opcode::And: return a & b;
    case Opcode::Or: return a | b;
    case Opcode::Xor: return a ^ b;
    case Opcode::NotBool: return a ^ 1;
    case Opcode::Eq: return wordOf(a == b);
    case Opcode::Ne: return wordOf(a != b);
    case Opcode::DivSigned:
      if (asSigned(b) > 0) return wordOf(asSigned(a) / asSigned(b));
      break;
    case Opcode::RemSigned:
      if (asSigned(b) > 0) return wordOf(asSigned(a) % asSigned(b));
      break;
    case Opcode::MinSigned: return asSigned(a) < asSigned(b) ? a : b;
    case Opcode::MaxSigned: return asSigned(a) < asSigned(b) ? b : a;
    case Opcode::LtSigned: return wordOf(asSigned(a) < asSigned(b));
    case Opcode::LeSigned: return wordOf(asSigned(a) <= asSigned(b));
    case Opcode::AddFloat: return wordOf(asFloat(a) + asFloat(b));
    case Opcode::SubFloat: return wordOf(asFloat(a) - asFloat(b));
    case Opcode::MulFloat: return wordOf(asFloat(a) * asFloat(b));
    case Opcode::DivFloat: return wordOf(asFloat(a) / asFloat(b));
    case Opcode::LtFloat: return wordOf(asFloat(a) < asFloat(b));
    case Opcode::LeFloat: return wordOf(asFloat(a) <= asFloat(b));
    case Opcode::SignedToFloat: return wordOf(static_cast<float>(asSigned(a)));
    case Opcode::DoubleToFloat: return wordOf(static_cast<float>(asDouble(a)));
    case Opcode::AddDouble: return wordOf(asDouble(a) + asDouble(b));
    case Opcode::SubDouble: return wordOf(asDouble(a) - asDouble(b));
    case Opcode::MulDouble: return wordOf(asDouble(a) * asDouble(b));
    case Opcode::DivDouble: return wordOf(asDouble(a) / asDouble(b));
    case Opcode::LtDouble: return wordOf(asDouble(a) < asDouble(b));
    case Opcode::LeDouble: return wordOf(asDouble(a) <= asDouble(b));
    case Opcode::SignedToDouble: return wordOf(static_cast<double>(asSigned(a)));
    case Opcode::FloatToDouble: return wordOf(static_cast<double>(asFloat(a)));
    default: break;
  }
  return evaluate(instruction, registers);
}

/// Replaces the end in `range` (index, end, step) by the number of values, and gives that.
Word countValues(Word* range) {
  const std::int64_t step = asSigned(range[2]);
  const Word low = range[step > 0 ? 0 : 1];
  const Word high = range[step > 0 ? 1 : 0];
  if (step == 0 || asSigned(low) >= asSigned(high)) return range[1] = 0;
  return range[1] = (high - low - 1) / (step > 0 ? range[2] : 0 - range[2]) + 1;
}

Word countValuesUp(Word* range, ir::Type type) {
  const std::int64_t step = asSigned(range[2]);
  if (asSigned(range[0]) >= asSigned(range[1])) return 0;
  invariant(step > 0, "a lowered loop does not count up");
  const Word count = countValues(range);
  invariant(asSigned(range[0]) + Wide{count} * step <= maxOf(type), "a lowered loop's index wraps");
  return count;
}

}  // namespace

const Effect* resume(const Program& program, Thread& thread, Host& host) {
  const Instruction* code = program.code.data();
  Word* registers = thread.registers.data();
  for (std::uint32_t next = thread.next;;) {
    const Instruction& instruction = code[next++];
    bool jumps = false;
    switch (instruction.opcode) {
      case Opcode::Jump: jumps = true; break;
      case Opcode::JumpUnless: jumps = registers[instruction.a] == 0; break;
      case Opcode::Repeat: jumps = !host.hasFailed(); break;
      case Opcode::EnterRange: jumps = countValues(registers + instruction.a) == 0; break;
      case Opcode::EnterCountUp:
        jumps = countValuesUp(registers + instruction.a, instruction.operation.result) == 0;
        break;
      case Opcode::Advance:
        registers[instruction.a] += registers[instruction.a + 2];
        jumps = --registers[instruction.a + 1] != 0 && (instruction.b == 0 || !host.hasFailed());
        break;
      case Opcode::Perform: host.perform(program.effects[instruction.a], thread); break;
      case Opcode::Suspend: thread.next = next; return &program.effects[instruction.a];
      case Opcode::Halt: thread.next = next - 1; return nullptr;
      default: registers[instruction.result] = compute(instruction, registers); continue;
    }
    if (jumps && host.mustStop()) return nullptr;
    if (jumps) next = instruction.result;
  }
}

}  // namespace ndk::interp
