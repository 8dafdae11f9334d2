#include "compiler/interp/effects.h"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <string_view>

#include "compiler/interp/elements.h"
#include "compiler/support/invariant.h"

namespace ndk::interp {
namespace {

template <class T>
std::string cFormatted(const std::string& specifier, T value) {
  const int length = std::snprintf(nullptr, 0, specifier.c_str(), value);
  std::string text(static_cast<std::size_t>(std::max(length, 0)), '\0');
  std::snprintf(text.data(), text.size() + 1, specifier.c_str(), value);
  return text;
}

/// `head` is the `%` with its flags, width and precision.
std::string formattedValue(const std::string& head, char conversion, std::uint64_t word) {
  if (conversion == 'c') return cFormatted(head + 'c', static_cast<int>(word));
  if (std::string_view("diouxX").find(conversion) != std::string_view::npos) {
    return cFormatted(head + "ll" + conversion, static_cast<long long>(word));
  }
  invariant(std::string_view("aAeEfFgG").find(conversion) != std::string_view::npos,
            "a format has an unknown conversion");
  return cFormatted(head + conversion, std::bit_cast<double>(word));
}

}  // namespace

void access(const Effect& effect, Thread& thread, std::byte* address, ir::Type element) {
  if (effect.kind == ir::StmtKind::Load) {
    for (const Value result : effect.results) {
      thread.set(result, loadElement(address, element));
      address += sizeOf(element);
    }
  } else if (effect.kind == ir::StmtKind::Store) {
    for (const Value operand : effect.operands) {
      storeElement(address, element, thread.get(operand));
      address += sizeOf(element);
    }
  } else {
    const ir::Type type = effect.operands.front().type;
    const Bits old = loadElement(address, element);
    const Bits now =
        updated(effect.combine, type, converted(old, element, type),
                thread.get(effect.operands.front()), thread.get(effect.operands.back()));
    storeElement(address, element, converted(now, type, element));
    for (const Value result : effect.results) thread.set(result, old);
  }
}

std::string formatted(const Effect& effect, const Thread& thread) {
  const std::string& format = effect.text;
  std::string text;
  auto operand = effect.operands.begin();
  for (std::size_t at = 0; at < format.size(); ++at) {
    if (format[at] != '%') {
      text += format[at];
      continue;
    }
    const std::size_t headEnd = format.find_first_not_of("-+ #.0123456789", at + 1);
    const std::size_t last = format.find_first_not_of("hljzt", headEnd);
    invariant(last != std::string::npos, "a format ends within a conversion");
    if (format[last] == '%') {
      text += '%';
    } else {
      invariant(operand != effect.operands.end(), "a format has too few values");
      text += formattedValue(format.substr(at, headEnd - at), format[last],
                             thread.get(*operand++).real);
    }
    at = last;
  }
  return text;
}

void print(const Effect& effect, const Thread& thread) {
  const std::string text = formatted(effect, thread);
  std::fwrite(text.data(), 1, text.size(), stdout);
}

void FailureSink::report(std::int64_t site, std::span<const std::int64_t> values) const {
  invariant(latch != nullptr, "a launch that fails has no latch");
  invariant(values.size() <= std::size(latch->failure->values), "a failure has too many values");
  if (hasFailed()) return;
  latch->claimed = 1;
  latch->failure->site = site;
  std::ranges::copy(values, latch->failure->values);
  latch->failure->tag = tag;
}

}  // namespace ndk::interp
