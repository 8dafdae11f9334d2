#include "compiler/codegen/nvptx/respelling.h"

#include <fmt/format.h>
#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSwitch.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace ndk::codegen {
namespace {

/// A line of PTX. The first operand of an arithmetic instruction is the register that it writes.
struct Line {
  std::string_view text;
  llvm::StringRef opcode;
  llvm::SmallVector<llvm::StringRef, 4> operands;

  explicit Line(llvm::StringRef line) : text(line) {
    std::tie(opcode, line) = llvm::getToken(line);
    llvm::SplitString(line, operands, " \t,;");
  }

  std::string_view operator[](std::size_t k) const { return operands[k]; }

  /// Nothing, if the operand is a register.
  std::optional<std::int64_t> integer(std::size_t k) const {
    std::int64_t value = 0;
    return llvm::to_integer(operands[k], value) ? std::optional(value) : std::nullopt;
  }

  bool hasFloatConstant() const {
    return llvm::any_of(operands, [](llvm::StringRef each) { return each.starts_with("0f"); });
  }
};

bool isSignedExtremum(const Line& line) {
  return line.opcode == "min.s32" || line.opcode == "max.s32";
}

bool widens(const Line& line) {
  return line.opcode == "cvt.u64.u32" || line.opcode == "cvt.s64.s32";
}

bool convertsToFloat(const Line& line) { return line.opcode.starts_with("cvt.rn."); }

bool mayShiftAllOut(const Line& line) { return line.opcode == "shl.b64" && !line.integer(2); }

using Registers = llvm::SetVector<llvm::StringRef>;

/// The registers whose values may reach, unchanged, an instruction for which `isUser` holds.
Registers sourcesOf(bool (&isUser)(const Line&), std::span<const Line> function) {
  Registers found;
  llvm::DenseMap<llvm::StringRef, llvm::SmallVector<llvm::StringRef, 2>> copiedFrom;
  for (const Line& line : function) {
    if (isUser(line)) found.insert_range(llvm::drop_begin(line.operands));
    if (line.opcode.starts_with("mov.b") || line.opcode.starts_with("selp.b"))
      llvm::append_range(copiedFrom[line[0]], llvm::drop_begin(line.operands));
  }
  for (std::size_t k = 0; k < found.size(); ++k) found.insert_range(copiedFrom.lookup(found[k]));
  return found;
}

/// The comparison of floats that is true just when an ordered one is false; or nothing.
std::string_view oppositeOf(llvm::StringRef opcode) {
  return llvm::StringSwitch<std::string_view>(opcode)
      .Case("setp.lt.f32", "setp.geu.f32")
      .Case("setp.le.f32", "setp.gtu.f32")
      .Case("setp.gt.f32", "setp.leu.f32")
      .Case("setp.ge.f32", "setp.ltu.f32")
      .Default({});
}

/// Code that does what `line` does, where the assembler would get `line` wrong.
std::string respelt(const Line& line) {
  // It assumes that `abs(x) + 1 > 0` holds even for a NaN. The opposite test costs no more.
  if (const std::string_view opposite = oppositeOf(line.opcode);
      !opposite.empty() && line.hasFloatConstant()) {
    return fmt::format("\t{0} \t{1}, {2}, {3};\n\tnot.pred \t{1}, {1};", opposite, line[0], line[1],
                       line[2]);
  }
  // It mistakes -0.0 for 0.0 in a choice between that and 1 or -1.
  if (line.opcode == "selp.f32" && llvm::is_contained(line.operands, "0f80000000"))
    return fmt::format("\tselp.b32 \t{}, {}, {}, {};", line[0], line[1], line[2], line[3]);
  // It negates a 16-bit integer in 32 bits, and then accepts 32768 as a result. A `sub` negates if
  // the assembler finds that its first operand is 0.
  if (line.opcode == "neg.s16") return fmt::format("\tmul.lo.s16 \t{}, {}, -1;", line[0], line[1]);
  if (line.opcode == "sub.s16")
    return fmt::format("\tmad.lo.s16 \t{}, {}, -1, {};", line[0], line[2], line[1]);
  if (line.opcode != "abs.s16") return std::string(line.text);
  return fmt::format(
      "\t{{ .reg .b32 wide; cvt.s32.s16 wide, {}; abs.s32 wide, wide; cvt.u16.u32 {}, wide; }}",
      line[1], line[0]);
}

/// Code that follows `line` and leaves its result as it is, but which the assembler does not see
/// through. It costs one instruction.
std::string hideResult(const Line& line) {
  if (line.opcode.ends_with("32"))
    return fmt::format("\tprmt.b32 \t{0}, {0}, 0, 0x3210;\n", line[0]);
  return fmt::format(
      "\t{{ .reg .b32 low, high; mov.b64 {{low, high}}, {0}; prmt.b32 high, high, 0, 0x3210; "
      "mov.b64 {0}, {{low, high}}; }}\n",
      line[0]);
}

/// Finds the results in a function that the assembler must know nothing about.
class Hazards {
 public:
  explicit Hazards(std::span<const Line> function)
      : compared_(sourcesOf(isSignedExtremum, function)),
        widened_(sourcesOf(widens, function)),
        converted_(sourcesOf(convertsToFloat, function)),
        shifted_(sourcesOf(mayShiftAllOut, function)) {
    for (const Line& line : function)
      if (line.opcode == "shr.u64") rightShifts_[line[1]].push_back(line.integer(2));
  }

  bool contains(const Line& line) const {
    const llvm::StringRef opcode = line.opcode;
    // It assumes that an absolute value is never negative, though that of the lowest integer is.
    if (opcode == "abs.s32" || opcode == "abs.s64") return true;
    // It merges two minima or maxima into one of three operands, and drops the negation of any.
    // A difference becomes a negation in an unrolled loop that starts from 0.
    if (opcode == "neg.s32") return true;
    if (opcode == "sub.s32") return compared_.contains(line[0]);
    // It assumes that a bound on an unsigned integer holds for the signed one.
    if (opcode == "min.u32" || opcode == "max.u32") return compared_.contains(line[0]);
    // It loses a carry when it subtracts a 64-bit integer from the high half of a product.
    if (opcode == "mul.hi.u32" || opcode == "mul.hi.s32") return widened_.contains(line[0]);
    // It negates the float of 0 or 1 as if it were an integer, and so loses the sign of the zero.
    if (opcode == "selp.b32") return choosesConstant(line) && converted_.contains(line[0]);
    // It shifts the constants of a choice by the count modulo 64.
    if (opcode == "selp.b64") return choosesConstant(line) && shifted_.contains(line[0]);
    // It mistakes the difference of the two halves of a rotation for their sum.
    return opcode == "shl.b64" && mayRotate(line);
  }

 private:
  static bool choosesConstant(const Line& choice) { return choice.integer(1) && choice.integer(2); }

  /// A count in a register may become any constant when the assembler unrolls a loop.
  bool mayRotate(const Line& shift) const {
    const std::optional<std::int64_t> left = shift.integer(2);
    return llvm::any_of(rightShifts_.lookup(shift[1]), [&](std::optional<std::int64_t> right) {
      return !left || !right || *left + *right == 64;
    });
  }

  Registers compared_;
  Registers widened_;
  Registers converted_;
  Registers shifted_;
  /// The counts by which each register is shifted right.
  llvm::DenseMap<llvm::StringRef, llvm::SmallVector<std::optional<std::int64_t>, 2>> rightShifts_;
};

void appendFunction(std::span<const Line> function, std::string& out) {
  const Hazards hazards(function);
  for (const Line& line : function) {
    out += respelt(line);
    out += '\n';
    if (hazards.contains(line)) out += hideResult(line);
  }
}

}  // namespace

std::string respellForAssembler(std::string_view ptx) {
  std::string out;
  std::vector<Line> function;
  for (llvm::StringRef rest = ptx; !rest.empty();) {
    llvm::StringRef line;
    std::tie(line, rest) = rest.split('\n');
    function.emplace_back(line);
    if (line != "}" && !rest.empty()) continue;
    appendFunction(function, out);
    function.clear();
  }
  return out;
}

}  // namespace ndk::codegen
