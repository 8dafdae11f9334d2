#pragma once

#include <optional>
#include <set>
#include <string_view>

#include "runtime/support/types.h"

/// C's names for types, such as `size_t`. They are not reserved, so a source may declare them.
namespace ndk::syntax {

/// `spelling` has one space between its words.
std::optional<DType> typeOfC(std::string_view spelling);

/// Those of the names that stand in `text` only where a type could, so that it declares none.
std::set<std::string_view> undeclaredTypesOfC(std::string_view text);

}  // namespace ndk::syntax
