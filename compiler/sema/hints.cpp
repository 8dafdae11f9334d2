#include "compiler/sema/hints.h"

#include <algorithm>

#include "compiler/sema/array_library.h"
#include "compiler/sema/library.h"
#include "compiler/support/text.h"

namespace ndk::sema {
namespace {

struct Advice {
  std::string_view words;  ///< With a space between them. One that ends in `*` is a prefix.
  std::string_view hint;
};

constexpr Advice kCudaNames[] = {
    {"threadIdx blockIdx blockDim gridDim warpSize",
     "name an axis, as in `[i in n]`: the body runs once for each `i`"},
    {"__syncthreads* __syncwarp __threadfence*",
     "end the nest, `for [i in n] ...`, and start another, or mark an axis `serial`: what follows "
     "sees all that was written"},
    {"__shfl* __ballot* __reduce* __any_sync __all_sync",
     "accumulate into an output, as in `total += x(i)`: the compiler builds the reduction"},
    {"__ldg", "read the element directly, as `x(i)`"},
    {"__expf __exp10f __logf __log2f __log10f __sinf __cosf __tanf __powf __sincosf __fdividef",
     "use the plain function, and mark the kernel `@fast`"},
    {"__popc* __clz* __ffs*", "use `popcount`, `clz` or `ctz`"},
    {"__float_as_* __int_as_* __uint_as_* __double_as_* __longlong_as_*",
     "write `bitcast<type>(x)`"},
    {"__half2float __float2half*", "convert with `float32(x)` or `float16(x)`"},
    {"malloc free", "declare a local array, as `float32[n] t;`"},
};

constexpr Advice kForeignNames[] = {
    {"range", "write `for (i in 0:n)`"},
    {"len", "write `x.shape[0]`, or use the dummy from its shape"},
    {"print", "write `printf(\"%g\\n\", x)`"},
    {"np numpy math cp torch", "call math functions by their bare names, as `sin(x)`"},
    {"where", "write `condition ? a : b`"},
    {"pass", "an empty statement is `;`"},
    {"not", "write `!`"},
    {"minimum maximum", "write `min` or `max`"},
    {"clip", "write `clamp(x, low, high)`"},
    {"arcsin arccos arctan arctan2", "use C's names: `asin`, `acos`, `atan`, `atan2`"},
    {"real imag creal* cimag*", "write `z.real` or `z.imag`"},
    {"M_PI CUDART_PI*", "write `pi`"},
    {"INFINITY FLT_MAX DBL_MAX HUGE_VAL*", "write `inf`"},
    {"rand random curand* drand48",
     "pass random numbers as an input, or hash the index in a `func`"},
    {"static_cast", "write `float32(x)`"},
    {"reinterpret_cast", "write `bitcast<type>(x)`"},
    {"sizeof", "`x.size` is the number of elements of an array"},
};

constexpr Advice kForeignTypes[] = {
    {"long* size_t ssize_t ptrdiff_t", "write `int64`"},
    {"short*", "write `int16`"},
    {"char", "write `int8` or `uint8`"},
    {"unsigned* uint uchar ushort ulong", "write `uint8`, `uint16`, `uint32` or `uint64`"},
    {"signed*", "write `int8`, `int16`, `int32` or `int64`"},
    {"half __half", "write `float16`"},
    {"complex cuComplex cuFloatComplex cuDoubleComplex", "write `complex64` or `complex128`"},
    {"var let", "write `auto`"},
    {"auto", "only a local can be `auto`"},
    {"void", "only a func's result can be `void`"},
};

std::string adviceFor(std::span<const Advice> table, std::string_view name) {
  for (const Advice& advice : table) {
    for (std::string_view rest = advice.words; !rest.empty();) {
      const std::string_view word = rest.substr(0, rest.find(' '));
      rest.remove_prefix(std::min(rest.size(), word.size() + 1));
      if (word.ends_with('*') ? name.starts_with(word.substr(0, word.size() - 1)) : name == word) {
        return std::string(advice.hint);
      }
    }
  }
  return "";
}

void addTypeNames(std::vector<std::string_view>& names) {
  for (int type = 0; type <= static_cast<int>(DType::Complex128); ++type) {
    names.push_back(nameOf(static_cast<DType>(type)));
  }
  names.insert(names.end(), {"int", "unsigned", "float", "double"});
}

bool isDefaultAxisName(std::string_view name) {
  return name.size() == 2 && name[0] == 'i' && name[1] >= '0' && name[1] <= '9';
}

}  // namespace

bool suggestSpelling(Diagnostic& diagnostic, std::string_view word,
                     std::span<const std::string_view> candidates) {
  const std::optional<std::string> nearest = nearestSpelling(word, candidates);
  if (nearest) diagnostic.hint(fmt::format("did you mean `{}`?", *nearest));
  return nearest.has_value();
}

void reportUnknownName(const syntax::Name& name, std::vector<std::string_view> known,
                       Reporter& reporter) {
  if (std::string hint = adviceFor(kCudaNames, name.text); !hint.empty()) {
    reporter.error("cuda-construct", name.range, "`{}` is CUDA, and has no meaning here", name.text)
        .hint(std::move(hint));
    return;
  }
  Diagnostic& error = reporter.error("unknown-name", name.range, "unknown name `{}`", name.text);
  if (std::string hint = adviceFor(kForeignNames, name.text); !hint.empty()) {
    error.hint(std::move(hint));
    return;
  }
  const bool looksLikeIndex = name.text == "i" || name.text == "j" || name.text == "k";
  if (looksLikeIndex && std::ranges::any_of(known, isDefaultAxisName)) {
    error.hint(
        fmt::format("an unnamed axis is `i0`, `i1` and so on; `[{} in n]` names one", name.text));
    return;
  }
  std::ranges::sort(known);
  for (const std::string_view builtin : builtinNames()) known.push_back(builtin);
  for (const std::string_view builtin : arrayBuiltinNames()) known.push_back(builtin);
  addTypeNames(known);
  if (!suggestSpelling(error, name.text, known) && isDefaultAxisName(name.text)) {
    error.hint(fmt::format("`{}` exists only in a kernel whose axis {} has no name", name.text,
                           name.text[1]));
  }
}

void reportUnknownType(const syntax::Name& name, std::vector<std::string_view> generics,
                       Reporter& reporter) {
  Diagnostic& error = reporter.error("unknown-type", name.range, "unknown type `{}`", name.text);
  addTypeNames(generics);
  if (std::string hint = adviceFor(kForeignTypes, name.text); !hint.empty()) {
    error.hint(std::move(hint));
  } else if (!suggestSpelling(error, name.text, generics) && name.text.size() == 1) {
    error.hint(fmt::format("declare a generic as `<{}>`, before the parentheses", name.text));
  }
}

}  // namespace ndk::sema
