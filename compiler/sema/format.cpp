#include "compiler/sema/format.h"

#include <algorithm>
#include <string>

#include "compiler/sema/arithmetic.h"
#include "compiler/support/text.h"

namespace ndk::sema {
namespace {

/// What a GPU's `printf` takes.
constexpr std::size_t kMaxValues = 32;
constexpr std::size_t kMaxDigits = 3;

struct Conversion {
  std::string_view text;
  std::string_view flags;
  std::string_view width;
  std::string_view precision;  ///< With its point.
  std::string_view length;
  char letter = 0;

  bool isAmong(std::string_view letters) const { return letters.find(letter) != letters.npos; }
};

std::string_view takeWhile(std::string_view& text, std::string_view characters) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(characters));
  text.remove_prefix(taken.size());
  return taken;
}

/// `rest` starts with `%`.
Conversion takeConversion(std::string_view& rest) {
  constexpr std::string_view kDigits = "0123456789";
  const std::string_view start = rest;
  rest.remove_prefix(1);
  Conversion conversion;
  conversion.flags = takeWhile(rest, "-+ #0");
  conversion.width = takeWhile(rest, kDigits);
  if (const std::string_view point = rest; point.starts_with('.')) {
    rest.remove_prefix(1);
    conversion.precision = point.substr(0, 1 + takeWhile(rest, kDigits).size());
  }
  conversion.length = takeWhile(rest, "hlzjt");
  if (!rest.empty() && rest[0] > ' ' && rest[0] <= '~') {
    conversion.letter = rest[0];
    rest.remove_prefix(1);
  }
  conversion.text = start.substr(0, start.size() - rest.size());
  return conversion;
}

/// The type that an integer of `type` is read as.
Type integerTypeFor(const Conversion& conversion, Type type) {
  const bool isDecimal = conversion.isAmong("di");
  if (conversion.length == "hh") return isDecimal ? Type::Int8 : Type::UInt8;
  if (conversion.length == "h") return isDecimal ? Type::Int16 : Type::UInt16;
  if (isDecimal) return type;
  return sizeOf(type) == 8 || !conversion.length.empty() ? Type::UInt64 : Type::UInt32;
}

class Formatter {
 public:
  Formatter(const syntax::Expr& format, Reporter& reporter)
      : format_(format), reporter_(reporter) {}

  std::optional<ir::Stmt> lower(std::span<const PrintArgument> arguments) {
    std::size_t wanted = 0;
    for (std::string_view rest = format_.word.text; !rest.empty();) {
      if (rest[0] != '%' || rest.starts_with("%%")) {
        addText(rest.substr(0, 1));
        rest.remove_prefix(rest[0] == '%' ? 2 : 1);
        continue;
      }
      const Conversion conversion = takeConversion(rest);
      if (!isSupported(conversion)) return std::nullopt;
      if (wanted < arguments.size()) add(conversion, arguments[wanted]);
      ++wanted;
    }
    if (wanted != arguments.size()) {
      refuse(format_, "the format takes {} but is given {}", counted(wanted, "value"),
             arguments.size());
    } else if (operands_.size() > kMaxValues) {
      refuse(format_, "one `printf` prints at most {} numbers", kMaxValues);
    } else if (text_.find('\0') != std::string::npos) {
      refuse(format_, "`printf` cannot print a zero byte");
    }
    if (!isComplete_) return std::nullopt;
    return ir::makePrint(std::move(text_), std::move(operands_));
  }

 private:
  template <class... Args>
  Diagnostic& refuse(const syntax::Expr& where, fmt::format_string<Args...> format,
                     const Args&... args) {
    isComplete_ = false;
    return reporter_.error("invalid-format", where.range, format, args...);
  }

  bool isSupported(const Conversion& conversion) {
    if (conversion.width.size() > kMaxDigits || conversion.precision.size() > kMaxDigits + 1) {
      refuse(format_, "a width or a precision has at most {} digits", kMaxDigits);
      return false;
    }
    if (conversion.isAmong("diuoxXfFeEgGaAcs") && conversion.length.size() <= 2) return true;
    refuse(format_, "`{:.20}` is not a conversion that `printf` knows", conversion.text)
        .hint("use `%d`, `%u`, `%x`, `%f`, `%e` or `%g`; write `%%` for a percent sign");
    return false;
  }

  void addText(std::string_view text) {
    for (const char c : text) text_.append(c == '%' ? 2 : 1, c);
  }

  void addPadded(const Conversion& conversion, std::string_view text) {
    const std::size_t width = std::stoul("0" + std::string(conversion.width));
    const std::string padding(width - std::min(width, text.size()), ' ');
    const bool isLeft = conversion.flags.find('-') != std::string_view::npos;
    addText(isLeft ? std::string(text) + padding : padding + std::string(text));
  }

  void addNumber(const Conversion& conversion, std::string_view ending, Expr value) {
    text_ += '%';
    for (const char flag : std::string_view("-+ #0")) {
      if (conversion.flags.find(flag) != std::string_view::npos) text_ += flag;
    }
    text_.append(conversion.width).append(conversion.precision).append(ending);
    operands_.push_back(value);
  }

  void addString(const Conversion& conversion, const syntax::Expr& source) {
    if (source.kind != syntax::ExprKind::String) {
      refuse(source, "`{}` prints a string literal, not a number", conversion.text);
    } else if (conversion.letter != 's') {
      refuse(source, "`{}` prints a number, not a string", conversion.text).hint("use `%s`");
    } else if (conversion.precision.empty()) {
      addPadded(conversion, source.word.text);
    } else {
      const std::size_t most = std::stoul("0" + std::string(conversion.precision.substr(1)));
      addPadded(conversion, source.word.text.substr(0, most));
    }
  }

  void addInteger(const Conversion& conversion, const PrintArgument& argument) {
    if (conversion.letter == 'c') {
      if (const auto code = argument.value.expr.integer()) {
        return addPadded(conversion, std::string(1, static_cast<char>(*code)));
      }
      refuse(*argument.source, "`%c` prints only a constant character").hint("use `%d`");
      return;
    }
    const Expr value = as(argument.value, integerTypeFor(conversion, argument.value.type()));
    if (conversion.isAmong("di") && value.type() != Type::UInt64) {
      return addNumber(conversion, "lld", ir::convert(value, Type::Int64));
    }
    const char letter = conversion.isAmong("di") ? 'u' : conversion.letter;
    addNumber(conversion, std::string("ll") + letter, ir::convert(value, Type::UInt64));
  }

  void add(const Conversion& conversion, const PrintArgument& argument) {
    const syntax::Expr& source = *argument.source;
    if (conversion.letter == 's' || source.kind == syntax::ExprKind::String) {
      return addString(conversion, source);
    }
    if (!argument.value) {
      isComplete_ = false;
      return;
    }
    const Type type = argument.value.type();
    const bool wantsFloat = conversion.isAmong("fFeEgGaA");
    if (wantsFloat && isFloat(type)) {
      addNumber(conversion, {&conversion.letter, 1}, as(argument.value, Type::Float64));
    } else if (!wantsFloat && isIntegral(type)) {
      addInteger(conversion, argument);
    } else {
      refuse(source, "`{}` prints {}, but this is {}", conversion.text,
             wantsFloat ? "a float" : "an integer", nameOf(type))
          .hint(isComplex(type) ? "print `z.real` and `z.imag`"
                : wantsFloat    ? "use `%d`"
                                : "use `%g`");
    }
  }

  const syntax::Expr& format_;
  Reporter& reporter_;
  std::string text_;
  std::vector<Expr> operands_;
  bool isComplete_ = true;
};

}  // namespace

std::optional<ir::Stmt> lowerPrint(const syntax::Expr& format,
                                   std::span<const PrintArgument> arguments, Reporter& reporter) {
  return Formatter(format, reporter).lower(arguments);
}

}  // namespace ndk::sema
