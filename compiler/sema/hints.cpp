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
    {"__sincosf", "write `sincosf`"},
    {"__ffs*", "write `x == 0 ? 0 : ctz(x) + 1`"},
    {"__umulhi", "write `uint32(uint64(a) * uint32(b) >> 32)`"},
    {"__mul24 __umul24", "write `a * b`, which is the same for operands of up to 24 bits"},
    {"__fadd_rn __fsub_rn __fmul_rn __fdiv_rn __dadd_rn __dsub_rn __dmul_rn __ddiv_rn",
     "use the operator, and mark the kernel `@strict`, so that nothing is fused"},
    {"__int2float_rn __uint2float_rn __double2float_rn", "write `float32(x)`"},
    {"memset memcpy", "assign to the array or to a slice, as in `a = 0;` or `a(0:k) = b(0:k);`"},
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
    {"mean", "write `sum(x) / x.size`"},
    {"cumsum", "write the loop, `for (j in n) { s += x(j); y(j) = s; }`, which runs as a scan"},
    {"roll", "declare the array `@wrap`, and read `x(i - 1)`"},
    {"zeros zeros_like empty empty_like",
     "declare a local array, as `float32[n] t;`, which starts as zeros"},
    {"sort argsort", "there is no built-in sort: write its loops, or sort before the call"},
    {"clip", "write `clamp(x, low, high)`"},
    {"arcsin arccos arctan arctan2", "use C's names: `asin`, `acos`, `atan`, `atan2`"},
    {"real imag creal* cimag*", "write `z.real` or `z.imag`"},
    {"CUDART_PI CUDART_PI_F", "write `pi`"},
    {"CUDART_INF CUDART_INF_F", "write `inf`"},
    {"nanf CUDART_NAN CUDART_NAN_F", "write `nan`"},
    {"nearbyint nearbyintf", "write `rint(x)`"},
    {"complex", "write `complex64(a, b)` or `complex128(a, b)`"},
    {"rand random randn curand* drand48",
     "there is no state: write `uniform(seed, i)`, `normal(seed, i)` or `randint(high, seed, i)`"},
    {"reinterpret_cast", "write `bitcast<type>(x)`"},
    {"sizeof", "`x.size` is the number of elements of an array"},
};

constexpr Advice kForeignTypes[] = {
    {"char", "write `int8` or `uint8`"},
    {"ulong ssize_t", "write `uint64` or `int64`"},
    {"signed", "write `int32`"},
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

void reportUnknownName(const syntax::Name& name, bool mayBeLocal,
                       std::vector<std::string_view> known, Reporter& reporter) {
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
  if (suggestSpelling(error, name.text, known)) return;
  if (isDefaultAxisName(name.text)) {
    error.hint(fmt::format("`{}` exists only in a kernel whose axis {} has no name", name.text,
                           name.text[1]));
  } else if (mayBeLocal) {
    error.hint(
        fmt::format("add it to the signature, or declare a local: `auto {} = ...;`", name.text));
  }
}

void reportUnknownType(const syntax::Name& name, std::vector<std::string_view> generics,
                       Reporter& reporter) {
  Diagnostic& error = reporter.error("unknown-type", name.range, "unknown type `{}`", name.text);
  addTypeNames(generics);
  if (std::string hint = adviceFor(kForeignTypes, name.text); !hint.empty()) {
    error.hint(std::move(hint));
  } else if (!suggestSpelling(error, name.text, generics)) {
    error.hint(name.text.size() == 1
                   ? fmt::format("declare a generic as `<{}>`, before the parentheses", name.text)
                   : "there are no aliases, structs or textures: write the type itself, as "
                     "`uint32` or `float32[3]`, and pass a texture as an array");
  }
}

}  // namespace ndk::sema
