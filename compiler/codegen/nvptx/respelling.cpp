#include "compiler/codegen/nvptx/respelling.h"

#include <fmt/format.h>
#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSwitch.h>

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "compiler/codegen/nvptx/ptx_flow.h"

namespace ndk::codegen {
namespace {

bool isSignedExtremum(const PtxLine& line) {
  return (line.opcode.starts_with("min.") || line.opcode.starts_with("max.")) &&
         line.opcode.ends_with(".s32");
}

bool widens(const PtxLine& line) {
  return line.opcode == "cvt.u64.u32" || line.opcode == "cvt.s64.s32";
}

bool convertsToFloat(const PtxLine& line) { return line.opcode.starts_with("cvt.rn."); }

bool mayShiftAllOut(const PtxLine& line) { return line.opcode == "shl.b64" && !line.integer(2); }

bool choosesConstant(const PtxLine& choice, const PtxFlow& flow) {
  return flow.mayBeConstant(choice[1]) && flow.mayBeConstant(choice[2]);
}

bool startsFunction(const PtxLine& line) {
  return line.text.find(".entry") != std::string_view::npos ||
         line.text.find(".func") != std::string_view::npos;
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

/// Code that shifts and truncates where LLVM unpacks the two halves of a register; or nothing.
/// libdevice's inline assembly, which names its own registers, is left as it is.
std::string unpackedByShift(const PtxLine& line) {
  if (line.opcode != "mov.b64" || line.resultCount != 2 || !line.statement.ends_with(';'))
    return "";
  // LLVM discards a half as `_`, or as `tmp`.
  const auto isKept = [](llvm::StringRef name) { return name.starts_with("%r"); };
  const auto isLlvms = [&](auto name) { return isKept(name) || name == "_" || name == "tmp"; };
  if (line.operands.size() != 3 || !llvm::all_of(line.operands, isLlvms)) return "";
  const std::string_view low = line[0], high = line[1], whole = line[2];
  std::string code = "\t{ .reg .b64 upper; ";
  if (isKept(low)) code += fmt::format("cvt.u32.u64 {}, {}; ", low, whole);
  if (isKept(high))
    code += fmt::format("shr.u64 upper, {}, 32; cvt.u32.u64 {}, upper; ", whole, high);
  return code + '}';
}

/// Code that does what `line` does, where the assembler would get `line` wrong.
std::string respelt(const PtxLine& line, const PtxFlow& flow) {
  // It mistakes the high half of a product for the low one, and moves a later factor into it.
  if (std::string code = unpackedByShift(line); !code.empty()) return code;
  // It assumes that `abs(x) + 1 > 0` holds even for a NaN. The opposite test costs no more.
  if (const std::string_view opposite = oppositeOf(line.opcode);
      !opposite.empty() && (flow.mayBeConstant(line[1]) || flow.mayBeConstant(line[2]))) {
    return fmt::format("\t{0} \t{1}, {2}, {3};\n\tnot.pred \t{1}, {1};", opposite, line[0], line[1],
                       line[2]);
  }
  // It mistakes -0.0 for 0.0 in a choice between that and 1 or -1.
  if (line.opcode == "selp.f32" && (llvm::is_contained(line.operands, "0f80000000") ||
                                    (choosesConstant(line, flow) && flow.mayFold(line))))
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
std::string hideResult(const PtxLine& line) {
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
  Hazards(std::span<const PtxLine> function, const PtxFlow& flow)
      : flow_(flow),
        compared_(flow.sourcesOf(isSignedExtremum)),
        widened_(flow.sourcesOf(widens)),
        converted_(flow.sourcesOf(convertsToFloat)),
        shifted_(flow.sourcesOf(mayShiftAllOut)) {
    for (const PtxLine& line : function)
      if (line.opcode == "shr.u64") rightShifts_[line[1]].push_back(line.integer(2));
  }

  bool contains(const PtxLine& line) const {
    const llvm::StringRef opcode = line.opcode;
    // It assumes that an absolute value is never negative, though that of the lowest integer is.
    if (opcode == "abs.s32" || opcode == "abs.s64") return true;
    // It merges two minima or maxima into one of three operands, and drops the negation of any.
    // A difference from 0 and a product with -1 become negations.
    if (opcode == "neg.s32") return true;
    if (opcode == "sub.s32") return compared_.contains(line[0]);
    if (opcode == "mul.lo.s32" || opcode == "mad.lo.s32" || opcode == "div.s32")
      return flow_.mayFold(line) && compared_.contains(line[0]);
    // It assumes that a bound on an unsigned integer holds for the signed one.
    if (opcode == "min.u32" || opcode == "max.u32") return compared_.contains(line[0]);
    // It loses a carry when it subtracts a 64-bit integer from the high half of a product.
    if (opcode == "mul.hi.u32" || opcode == "mul.hi.s32") return widened_.contains(line[0]);
    // It negates the float of 0 or 1 as if it were an integer, and so loses the sign of the zero.
    if (opcode == "selp.b32") return choosesConstant(line, flow_) && converted_.contains(line[0]);
    // It shifts the constants of a choice by the count modulo 64.
    if (opcode == "selp.b64") return choosesConstant(line, flow_) && shifted_.contains(line[0]);
    // It mistakes the difference of the two halves of a rotation for their sum.
    return opcode == "shl.b64" && mayRotate(line);
  }

 private:
  /// A count in a register may become any constant when the assembler unrolls a loop.
  bool mayRotate(const PtxLine& shift) const {
    const std::optional<std::int64_t> left = shift.integer(2);
    return llvm::any_of(rightShifts_.lookup(shift[1]), [&](std::optional<std::int64_t> right) {
      return !left || !right || *left + *right == 64;
    });
  }

  const PtxFlow& flow_;
  Registers compared_;
  Registers widened_;
  Registers converted_;
  Registers shifted_;
  /// The counts by which each register is shifted right.
  llvm::DenseMap<llvm::StringRef, llvm::SmallVector<std::optional<std::int64_t>, 2>> rightShifts_;
};

void appendFunction(std::span<const PtxLine> function, std::string& out) {
  const PtxFlow flow(function);
  const Hazards hazards(function, flow);
  for (const PtxLine& line : function) {
    out += respelt(line, flow);
    out += '\n';
    if (hazards.contains(line)) out += hideResult(line);
  }
}

}  // namespace

std::string respellForAssembler(std::string_view ptx) {
  std::string out;
  std::vector<PtxLine> function;
  for (llvm::StringRef rest = ptx; !rest.empty();) {
    const auto [text, after] = rest.split('\n');
    const PtxLine line(text);
    if (startsFunction(line)) appendFunction(std::exchange(function, {}), out);
    function.push_back(line);
    rest = after;
  }
  appendFunction(function, out);
  return out;
}

}  // namespace ndk::codegen
