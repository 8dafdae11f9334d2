#include "test/unit/property/generator.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <vector>

namespace ndk::test {
namespace {

using std::string;

class Generator {
 public:
  explicit Generator(Dice& dice) : dice_(dice), isAffine_(dice.oneIn(3)), isLong_(dice.oneIn(8)) {}

  GeneratedKernel run() {
    const string axes = axisList();
    const string outputs = fmt::format("int32[{}] y{}, int32[{}, {}] z = 0, int32 total = 0",
                                       extent(), dice_.among({"", " = 0"}), extent(), extent());
    const string inputs = fmt::format(
        "int32[{}] x{}, int32[{}, {}] w, int32[k] at, uint8[k] byte, int64 s, int32 t", extent(),
        dice_.among({"", "", "", " @nearest", " @wrap", " @constant(1)"}), extent(), extent());
    const string body = block(2);
    return {fmt::format("({}) << [{}]\n  << ({}, int8[n, m] sizes):\nint32 r = 0;\n{}", outputs,
                        axes, inputs, body),
            isAffine_};
  }

 private:
  string size() { return dice_.among({"n", "n", "m", "k"}); }
  string small() { return std::to_string(dice_.between(1, 3)); }

  string extent() {
    switch (dice_.between(0, 11)) {
      case 0: return size() + " + " + small();
      case 1: return "2 * " + size();
      case 2: return dice_.among({"1", "2", "4", "256"});
      case 3: return isAffine_ ? "n + m" : "n * m";
      case 4: return dice_.among({"(n + 1) / 2", "n - 1"});
      default: return size();
    }
  }

  string axisList() {
    std::vector<string> axes;
    for (auto count = dice_.among({1, 1, 2, 2, 2, 3}); count > 0; --count) {
      const string name = fmt::format("i{}", axes.size());
      const string end = dice_.oneIn(2) ? (axes.empty() ? "n" : "m") : extent();
      const string step = isAffine_ ? "2" : dice_.among({"2", "m + 1", "m + 1", "max(m - 1, 1)"});
      const string range =
          dice_.among<string>({"1:" + end, "0:" + end + ":" + step, end + " - 1:-1:-1",
                               fmt::format("{} - 1:-1:-({})", end, step), "1:" + end + " - 1", end,
                               end, end, end, end, end});
      axes.push_back(fmt::format("{}{} in {}",
                                 dice_.among({"serial ", "parallel ", "", "", "", ""}), name,
                                 end == "256" ? "3" : range));
      counters_.push_back(name);
    }
    values_ = counters_;
    return fmt::format("{}", fmt::join(axes, ", "));
  }

  string counter() { return dice_.among(counters_); }
  string scalar() { return dice_.among({"s", "int64(t)"}); }

  string affine() {
    const string name = dice_.among(values_);
    switch (dice_.between(0, 15)) {
      case 0: return std::to_string(dice_.between(0, 2));
      case 1:
      case 2: return fmt::format("({} {} {})", name, dice_.among({"+", "-"}), small());
      case 3: return fmt::format("({} - 1 - {})", size(), name);
      case 4: return fmt::format("({} * {} + {})", small(), name, dice_.between(0, 1));
      case 5: return fmt::format("({} {} {})", name, dice_.among({"+", "-"}), counter());
      case 6: return fmt::format("({} + {})", name, dice_.oneIn(2) ? size() : scalar());
      default: return name;
    }
  }

  string datum() { return fmt::format("{}({})", dice_.among({"at", "at", "byte"}), affine()); }

  string index(int depth = 2) {
    if (isAffine_ || depth == 0 || dice_.oneIn(2)) return affine();
    const string a = index(depth - 1);
    switch (dice_.between(0, 13)) {
      case 0: return fmt::format("({} * {} + {})", a, size(), counter());
      case 1: return fmt::format("({} {} {})", a, dice_.among({"%", "/"}), divisor());
      case 2: return fmt::format("{}({}, {})", dice_.among({"mod", "floor_div"}), a, divisor());
      case 3: return fmt::format("{}({}, {})", dice_.among({"min", "max"}), a, index(depth - 1));
      case 4: return fmt::format("clamp({}, 0, {} - 1)", a, size());
      case 5:
        return fmt::format("({} {} {})", a, dice_.among({"&", "|", "^", ">>", "<<"}), small());
      case 6:
        return fmt::format("{}({})", dice_.among({"uint8", "int8", "int32", "uint32", "uint64"}),
                           a);
      case 7: return fmt::format("({} ? {} : {})", condition(0), a, index(depth - 1));
      case 8: return fmt::format("({} * {})", a, factor());
      case 9:
        return fmt::format("({} {} {})", a, dice_.among({"+", "-", "&", "^"}), index(depth - 1));
      case 10: return fmt::format("abs({})", a);
      case 11: return fmt::format("(int32({}) {} t)", a, dice_.among({"+", "*"}));
      default: return datum();
    }
  }

  string divisor() { return dice_.among<string>({size(), size(), small(), "4", scalar(), "-2"}); }
  string factor() {
    return dice_.among<string>(
        {scalar(), size(), counter(), "100", "4611686018427387904l", "2147483648l"});
  }

  string condition(int depth = 1) {
    const string a = index(depth);
    switch (dice_.between(0, depth > 0 ? 7 : 3)) {
      case 0: return fmt::format("{} {} {}", a, comparison(), index(0));
      case 1: return fmt::format("{} {} {}", a, comparison(), size());
      case 2: return fmt::format("{} {} {}", a, comparison(), dice_.between(0, 2));
      case 3: return fmt::format("{} {} 1", isAffine_ ? scalar() : datum(), comparison());
      case 4:
        return fmt::format("({} {} {})", condition(0), dice_.among({"&&", "||"}), condition(0));
      default: guarded_ = a; return fmt::format("({0} >= 0 && {0} < {1})", a, size());
    }
  }

  string comparison() { return dice_.among({"<", "<", "<=", ">", ">=", "==", "!="}); }

  /// Often the expression that the last condition spoke of, so that guards matter.
  string subscript() { return !guarded_.empty() && dice_.oneIn(2) ? guarded_ : index(); }

  string output() {
    if (!lastOutput_.empty() && dice_.oneIn(3)) return lastOutput_;
    if (dice_.oneIn(10)) return "total";
    return lastOutput_ = dice_.oneIn(2) ? fmt::format("y({})", subscript())
                                        : fmt::format("z({}, {})", subscript(), subscript());
  }

  string value() {
    switch (dice_.between(0, 6)) {
      case 0: return "1";
      case 1: return output();
      case 2: return fmt::format("w({}, {})", subscript(), subscript());
      case 3:
      case 4: return fmt::format("x({})", subscript());
      default: return fmt::format("int32({})", counter());
    }
  }

  string effect() {
    const string target = output();
    switch (dice_.between(0, 9)) {
      case 0:
      case 1: return fmt::format("{} {}= {};\n", target, dice_.among({"+", "-", "|"}), value());
      case 2:
        return fmt::format("atomic{}({}, {});\n", dice_.among({"Add", "Max"}), target, value());
      case 3: return fmt::format("r += atomicAdd({}, 1);\n", target);
      case 4: return fmt::format("r += {};\n", value());
      default: return fmt::format("{} = {};\n", target, value());
    }
  }

  string bound() {
    const string plain = dice_.among<string>({size(), size(), counter(), counter() + " + 2", "3"});
    if (isAffine_ || !dice_.oneIn(3)) return plain;
    return dice_.among<string>({fmt::format("min({}, {})", plain, size()),
                                fmt::format("({} & 3)", datum()), plain + " / 2"});
  }

  string loopHead(const string& name) {
    const string begin = dice_.among<string>({"0", "0", "0", "1", counter()}), end = bound();
    const string type = isAffine_ ? "int64" : dice_.among({"int32", "int64", "uint32"});
    switch (dice_.between(0, isAffine_ ? 5 : 8)) {
      case 0: return fmt::format("for ({} in {}:{}:{})", name, begin, end, small());
      case 1: return fmt::format("for ({} in {} - 1:{} - 1:-1)", name, end, begin);
      case 2:
        return fmt::format("for ({0} {1} = {2}; {1} {3} {4}; {1} += {5})", type, name, begin,
                           dice_.among({"<", "<="}), end, dice_.between(1, 2));
      case 6: return fmt::format("for (int32 {0} = {1} - 1; {0} >= 0; {0}--)", name, end);
      case 7: return fmt::format("for ({} in {}:{}:{} + 1)", name, begin, end, size());
      case 8: return fmt::format("for ({0} in {1}:{1} + 2)", name, "(s + " + counter() + ")");
      default: return fmt::format("for ({} in {}:{})", name, begin, end);
    }
  }

  string loop(int depth) {
    const string name = freshName(), head = loopHead(name);
    const Generator outer = *this;
    // A counter that starts at a scalar may be huge, so it must not bound another loop.
    if (head.find("(s + ") == string::npos) counters_.push_back(name);
    values_.insert(values_.end(), 2, name);
    ++loops_;
    const string body = block(depth - 1);
    restore(outer);
    return fmt::format("{} {{\n{}}}\n", head, body);
  }

  string branch(int depth) {
    const Generator outer = *this;
    const string test = condition();
    string text = fmt::format("if ({}) {{\n{}}}", test, block(depth - 1));
    if (dice_.oneIn(isLong_ ? 3 : 8))
      text += fmt::format(" else {{\n{}}}", dice_.oneIn(2) ? effect() : block(0));
    restore(outer);
    return text + "\n";
  }

  string exit() {
    const string word = loops_ == 0 ? "return"
                        : isAffine_ ? "continue"
                                    : dice_.among({"return", "break", "continue"});
    return fmt::format("if (!({})) {};\n", condition(), word);
  }

  string local() {
    if (!variables_.empty() && dice_.oneIn(2)) {
      return fmt::format("{} {} {};\n", dice_.among(variables_), dice_.among({"=", "+=", "-="}),
                         dice_.oneIn(2) ? small() : index());
    }
    const string name = freshName(), initial = index();
    variables_.push_back(name);
    values_.insert(values_.end(), 2, name);
    return fmt::format("{} {} = {};\n", dice_.among({"int64", "int32", "uint8"}), name, initial);
  }

  string block(int depth) {
    const Generator outer = *this;
    string text;
    for (auto count = dice_.among({0, 0, 1, 1, 2}); count > 0; --count) {
      if (dice_.oneIn(isLong_ ? 4 : 8)) {
        text += exit();
      } else if (!isAffine_ && dice_.oneIn(isLong_ ? 2 : 4)) {
        text += local();
      } else if (isLong_) {
        text += statement(depth);
      }
    }
    text += statement(depth);
    restore(outer);
    return text;
  }

  string statement(int depth) {
    if (depth == 0 || dice_.oneIn(2)) return effect();
    return dice_.oneIn(2) ? loop(depth) : branch(depth);
  }

  string freshName() { return fmt::format("v{}", names_++); }

  /// Forgets the names of a scope that has ended.
  void restore(const Generator& outer) {
    if (values_.size() != outer.values_.size()) lastOutput_ = outer.lastOutput_;
    counters_ = outer.counters_;
    values_ = outer.values_;
    variables_ = outer.variables_;
    guarded_ = outer.guarded_;
    loops_ = outer.loops_;
  }

  Dice& dice_;
  bool isAffine_;
  /// Most kernels have one effect, so that no other access's failure or race hides a wrong verdict.
  bool isLong_;
  std::vector<string> counters_;  ///< Axes and loop indices whose values are small.
  std::vector<string> values_;
  std::vector<string> variables_;
  string guarded_;
  string lastOutput_;
  int loops_ = 0;
  int names_ = 0;
};

}  // namespace

GeneratedKernel generateKernel(Dice& dice) { return Generator(dice).run(); }

}  // namespace ndk::test
