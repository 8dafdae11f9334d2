#include "compiler/syntax/recovery.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/syntax/c_types.h"
#include "compiler/syntax/scanner.h"

namespace ndk::syntax {
namespace {

struct Advice {
  std::string_view word;
  std::string_view hint;
};

constexpr Advice kCudaWords[] = {
    {"__global__", "write a signature: `(float32[n] y) << [i in n] << (float32[n] x):`"},
    {"__device__", "write `func float32 f(float32 x) { ... }`"},
    {"__host__", "write `func float32 f(float32 x) { ... }`"},
    {"__forceinline__", "remove it: every `func` is inlined"},
    {"__constant__", "write `constant float32[3] w = {1, 2, 1};` outside the kernel"},
    {"__shared__", "read the input directly: the compiler stages reused data in shared memory"},
    {"__restrict__", "remove it: arguments behave as if they never overlap"},
};

/// For a statement or item that starts with the word.
constexpr Advice kForeignStarts[] = {
    {"def", "write `func float32 f(float32 x) { ... }`"},
    {"elif", "write `else if`"},
    {"goto", "there is no `goto`: use `break`, `continue` or `return`"},
    {"complex", "write `complex64` or `complex128`"},
    {"volatile", "remove it: items cannot wait for each other, and nothing else changes a value"},
    {"register", "remove it: the compiler decides what lies in registers"},
    {"import", "write `import \"file.ndk\";`, outside any func; the math functions are built in"},
    {"inline", "write `func float32 f(float32 x) { ... }`, which is always inlined"},
    {"static", "remove it: write `const` for a local, and `constant` or `func` outside a kernel"},
    {"struct", "there are no structs: pass an array for each field"},
    {"template", "write generics as `func T f<T>(T x)` or `kernel k<T>(...)`"},
    {"typedef", "there are no type aliases: write the type itself, or a generic `<T>`"},
};

/// For the token at which parsing stopped.
constexpr Advice kForeignTokens[] = {
    {"and", "write `&&`"},
    {"or", "write `||`"},
    {"if", "choose between values with `condition ? a : b`"},
};

template <std::size_t N>
std::string_view adviceFor(const Advice (&table)[N], std::string_view word) {
  const auto* found = std::ranges::find(table, word, &Advice::word);
  return found == std::end(table) ? "" : found->hint;
}

bool isItemKeyword(std::string_view word) {
  return word == "kernel" || word == "func" || word == "constant";
}

/// True of `kernel`, `func` or `constant` where it is not a name by mistake.
bool startsItem(std::string_view text, const Name& token) {
  if (!isItemKeyword(token.text) && token.text != "import") return false;
  const Name next = tokenAt(text, token.range.end);
  if (token.text == "import") return next.text.starts_with('"');
  return !next.text.empty() && isLetter(next.text[0]);
}

/// The text around one error.
class Scene {
 public:
  Scene(const SyntaxError& error, std::uint32_t start, std::string_view text)
      : error_(error),
        text_(text),
        first_(tokenAt(text, start)),
        found_(tokenAt(text, error.offset)) {
    for (Name token = first_; token.range.begin < found_.range.begin;
         token = tokenAt(text, token.range.end)) {
      previous_ = token;
      if (!adviceFor(kCudaWords, token.text).empty() && cudaWord_.text.empty()) cudaWord_ = token;
    }
    if (!adviceFor(kCudaWords, found_.text).empty() && cudaWord_.text.empty()) cudaWord_ = found_;
  }

  void report(Diagnostics& diagnostics) const {
    if (!cudaWord_.text.empty()) {
      diagnostics
          .error("cuda-construct", cudaWord_.range,
                 fmt::format("`{}` is CUDA, and has no meaning here", cudaWord_.text))
          .hint(std::string(adviceFor(kCudaWords, cudaWord_.text)));
    } else if (isPointer()) {
      diagnostics.error("cuda-construct", found_.range, "there are no pointers")
          .hint(
              found_.text == ">"
                  ? "there are no structs either: use a variable or an array for each field"
                  : "declare an array with its shape, as `float32[n] x`, and index it, as `x(i)`");
    } else {
      reportMismatch(diagnostics);
    }
  }

 private:
  bool isPointer() const {
    if (found_.text == ">") return previous_.text == "-" && touchesPrevious();
    if (found_.text == ")")
      return previous_.text == "*" && error_.expected == "an operand" && isCast();
    return found_.text == "*" && !isPower() &&
           (error_.expected == "a name" || builtinType(previous_.text) || previous_.text.empty() ||
            std::string_view("=(,").find(previous_.text) != std::string_view::npos);
  }

  /// True if a type comes before the previous token, as in `(float*)`.
  bool isCast() const {
    std::string_view before = text_.substr(0, previous_.range.begin);
    while (before.ends_with(' ')) before.remove_suffix(1);
    const auto word = std::find_if_not(before.rbegin(), before.rend(), isWordCharacter).base();
    return builtinType(std::string_view(word, before.end())).has_value();
  }

  bool touchesPrevious() const { return previous_.range.end == found_.range.begin; }
  bool isPower() const { return found_.text == "*" && previous_.text == "*" && touchesPrevious(); }

  std::string_view gap() const {
    const std::uint32_t begin = std::min(error_.previousEnd, found_.range.begin);
    return text_.substr(begin, found_.range.begin - begin);
  }

  /// True if the statement seems to go on inside a comment, as in `a // b;`.
  bool dividesWithComment() const {
    const std::string_view line = gap().substr(0, gap().find('\n'));
    return line.find("//") != line.npos && line.find(';') != line.npos;
  }

  std::string describeFound() const {
    if (found_.text.empty()) return "the end of the file";
    if (found_.text[0] == '"') return "a string";
    const bool isReserved = isReservedWord(found_.text) || builtinType(found_.text);
    const bool wantsName = error_.expected == "a name" || isItemKeyword(found_.text);
    return fmt::format("{}`{:.40}`", isReserved && wantsName ? "the reserved word " : "",
                       found_.text[0] == '\'' ? "'" : found_.text);
  }

  /// For the forms in which C declares a function, a global, or a variable's first value.
  std::string_view hintOnDeclaration() const {
    const auto isType = [](std::string_view word) {
      return builtinType(word) || vectorType(word) || typeOfC(word) || word == "const" ||
             word == "constexpr" || word == "void";
    };
    if (!isType(first_.text)) return "";
    constexpr std::string_view kFunc =
        "a function starts with `func`, and stands outside any kernel";
    if (error_.expected.starts_with("a kernel")) {
      const std::string_view rest = text_.substr(first_.range.begin);
      return rest.find('(') < rest.find_first_of("=;")
                 ? kFunc
                 : "a value outside a kernel is written `constant float32 w = 2;`";
    }
    const std::string_view next = tokenAt(text_, found_.range.end).text;
    if (error_.expected != "`;`" || (found_.text != "(" && found_.text != "{")) return "";
    return found_.text == "(" && (isType(next) || next == ")")
               ? kFunc
               : "a first value follows `=`, as in `float32 a = 1;` or `float3 v = {1, 2, 3};`";
  }

  std::string_view hint() const {
    const std::string_view expected = error_.expected;
    const bool definesStruct =
        first_.text == "typedef" && tokenAt(text_, first_.range.end).text == "struct";
    const std::string_view start = definesStruct ? "struct" : first_.text;
    if (const auto advice = adviceFor(kForeignStarts, start); !advice.empty()) return advice;
    if (isPower()) return "write `pow(x, y)` for a power";
    if (dividesWithComment()) return "`//` starts a comment: write `floor_div(a, b)` to divide";
    if (const auto advice = hintOnDeclaration(); !advice.empty()) return advice;
    if (previous_.text == "thrust" || previous_.text == "cuda") {
      return "leave out the namespace, as in `sin(x)`; the complex types are `complex64` and "
             "`complex128`";
    }
    if (previous_.text == "not") return "write `!`";
    if (first_.text == "for" && previous_.text == "]" && found_.text == ":")
      return "a nest has no colon: write `for [i in n] { ... }`";
    if (first_.text == "for" && (expected == "`(`" || found_.text == "in" || found_.text == ":")) {
      return "write `for (i in 0:n) { ... }`";
    }
    if (found_.text == ":" && (first_.text == "if" || first_.text == "while")) {
      return "group statements with `{ }`: indentation means nothing";
    }
    const bool endsRange = previous_.text == ":" && (found_.text == ")" || found_.text == "]" ||
                                                     found_.text == "-" || found_.text == ",");
    if (endsRange || (found_.text == ":" && (expected == "`]`" || expected == "`)`"))) {
      return "a range needs both its ends, as in `x(1:n)`, and an axis with one needs a name, "
             "as in `[i in 1:n]`";
    }
    if (found_.text == "[" && (expected == "`)`" || first_.text == "constant")) {
      return "the shape comes before the name: `float32[n] x`";
    }
    if (found_.text == "{" && expected == "`:`") return "a kernel's body follows a colon";
    if (expected.starts_with("a kernel")) {
      return "a kernel looks like `(float32[n] y) << [i in n] << (float32[n] x): y(i) = x(i);`";
    }
    return gap().find('\n') == std::string_view::npos ? adviceFor(kForeignTokens, found_.text) : "";
  }

  void reportMismatch(Diagnostics& diagnostics) const {
    // What is missing at the end of a line is shown there, not at whatever comes next.
    const bool endsLine = found_.text.empty() || gap().find('\n') != std::string_view::npos;
    const bool isMissing = found_.text.empty() || error_.expected.starts_with('`');
    const SourceRange range =
        endsLine && isMissing ? SourceRange{error_.previousEnd, error_.previousEnd} : found_.range;
    Diagnostic& diagnostic = diagnostics.error(
        "syntax", range, fmt::format("expected {}, found {}", error_.expected, describeFound()));
    if (endsLine && error_.opener.end != 0) diagnostic.note(error_.opener, "to match this");
    if (!hint().empty()) diagnostic.hint(std::string(hint()));
  }

  const SyntaxError& error_;
  std::string_view text_;
  Name first_;
  Name found_;
  Name previous_;
  Name cudaWord_;
};

}  // namespace

void report(const SyntaxError& error, std::uint32_t start, std::string_view text,
            Diagnostics& diagnostics) {
  Scene(error, start, text).report(diagnostics);
}

std::uint32_t endOfBrokenStatement(std::string_view text, std::uint32_t start,
                                   std::uint32_t failure) {
  Name token = tokenAt(text, start);
  const bool isDo = token.text == "do";
  int braces = 0;
  int headerSemicolons = 0;  // Those that a `for (` still has to come.
  int parentheses = 0;
  for (; !token.text.empty(); token = tokenAt(text, token.range.end)) {
    const bool isFirst = token.range.begin == start;
    if (!isFirst && (startsItem(text, token) || (token.text == "}" && braces == 0))) break;
    if (token.text == "for") {
      headerSemicolons = 2;
      parentheses = 0;
    }
    if (token.text == "(") ++parentheses;
    if (token.text == ")" && --parentheses == 0) headerSemicolons = 0;
    if (token.text == "{") ++braces;
    if (token.text == "}") --braces;
    if (token.text == ";" && parentheses > 0 && headerSemicolons-- > 0) continue;
    if ((token.text != ";" && token.text != "}") || braces > 0 || token.range.end <= failure) {
      continue;
    }
    const Name next = tokenAt(text, token.range.end);
    const bool goesOn = next.text == "else" || next.text == "elif" || next.text == "," ||
                        (isDo && next.text == "while");
    if (!goesOn) return next.range.begin;
  }
  return token.range.begin;
}

std::uint32_t endOfBrokenItem(std::string_view text, std::uint32_t start, std::uint32_t failure) {
  Name token = tokenAt(text, std::max(failure, tokenAt(text, start).range.end));
  while (!token.text.empty() && !startsItem(text, token)) token = tokenAt(text, token.range.end);
  return token.range.begin;
}

}  // namespace ndk::syntax
