#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace ndk {

struct Character {
  char32_t code = 0;
  std::size_t bytes = 1;
};

/// The character that `text` starts with, unless that is not valid UTF-8.
std::optional<Character> firstCharacter(std::string_view text);

/// A byte that is not valid UTF-8 counts as one character.
std::size_t countCharacters(std::string_view text);

/// Takes one character off `text`. What a terminal would obey, or could not decode, is replaced.
std::string_view takePrintable(std::string_view& text);
/// The same for all of it, so the result is one line of valid UTF-8.
std::string printable(std::string_view text);

/// The candidate that `word` is most likely a misspelling of, if any is near enough.
std::optional<std::string> nearestSpelling(std::string_view word,
                                           std::span<const std::string_view> candidates);

/// Without the blanks and line ends around it.
std::string_view trimmed(std::string_view text);

/// "1 index", "2 indices". The plural is `one` with an "s" unless it is given.
std::string counted(std::size_t count, std::string_view one, std::string_view many = {});

}  // namespace ndk
