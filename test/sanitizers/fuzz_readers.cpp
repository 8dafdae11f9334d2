// Any bytes, taken as `--npy`, `--npz` or `--literal`, give a `std::runtime_error` or an array that
// can be printed, and saved and read again.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>

#include "test/sanitizers/require.h"
#include "tools/ndkc/array_format.h"
#include "tools/ndkc/literal.h"
#include "tools/ndkc/npy.h"
#include "tools/ndkc/npz.h"
#include "tools/ndkc/number_format.h"

namespace ndk::testing {
namespace {

using namespace cli;

template <class Read>
auto unlessRefused(const Read& read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const std::runtime_error& error) {
    require(*error.what() != '\0', "an error has a message");
    return std::nullopt;
  }
}

HostArray readNpyFrom(std::string_view bytes) {
  const auto read = [&](std::span<std::byte> buffer) {
    const std::size_t count = bytes.copy(reinterpret_cast<char*>(buffer.data()), buffer.size());
    bytes.remove_prefix(count);
    return count;
  };
  return readNpy({read, bytes.size()});
}

void use(const std::optional<HostArray>& array) {
  if (!array) return;
  formatArray(*array);
  const std::span<const std::byte> bytes = array->bytes();
  const HostArray again = readNpyFrom(
      npyHeader(*array).append(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
  require(again.type() == array->type() && again.shape() == array->shape() &&
              again.strides() == array->strides() && std::ranges::equal(again.bytes(), bytes),
          "a saved array reads back the same");
}

void fuzzNpy(std::string_view bytes) {
  const auto array = unlessRefused([&] { return readNpyFrom(bytes); });
  require(!array || array->bytes().size() < bytes.size(), "an array is no larger than its file");
  use(array);
}

void fuzzNpz(std::string_view bytes) {
  static const int file = memfd_create("fuzz.npz", 0);
  static const std::string path = "/proc/self/fd/" + std::to_string(file);
  require(
      ftruncate(file, 0) == 0 && pwrite(file, bytes.data(), bytes.size(), 0) == std::ssize(bytes),
      "the input is written");
  const auto names = unlessRefused([&] { return npzMembers(path); });
  if (!names) return;
  for (const std::string& name : *names) use(unlessRefused([&] { return loadNpz(path, name); }));
}

void fuzzLiteral(std::string_view text) {
  const auto literal = unlessRefused([&] { return Literal(text); });
  if (!literal) return;
  use(unlessRefused([&] { return literal->as(literal->naturalType()); }));
  const auto type = static_cast<DType>(text.size() % (static_cast<int>(DType::Complex128) + 1));
  const auto array = unlessRefused([&] { return literal->as(type); });
  use(array);
  if (!array || array->size() == 0 || isComplex(type)) return;
  const Bits first = array->at(0);
  if (std::isnan(toDouble(first, type))) return;
  require(Literal(formatScalar(first, type)).as(type).at(0).real == first.real,
          "a printed number reads back the same");
}

void (*fuzz)(std::string_view) = nullptr;

}  // namespace
}  // namespace ndk::testing

/// libFuzzer leaves alone the flags that start with two dashes.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** words) {
  using namespace ndk::testing;
  for (const std::string_view word : std::span(*words, *count)) {
    if (word == "--npy") fuzz = fuzzNpy;
    if (word == "--npz") fuzz = fuzzNpz;
    if (word == "--literal") fuzz = fuzzLiteral;
  }
  require(fuzz != nullptr, "one of --npy, --npz and --literal is given");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  ndk::testing::fuzz({data, size});
  return 0;
}
