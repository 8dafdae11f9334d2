#pragma once

#include <set>
#include <string>
#include <string_view>

/// Turns users' text into text that means nothing else in C or C++.
namespace ndk::driver {

/// Gives out the identifiers of one scope.
class NameScope {
 public:
  /// `name` itself if it can be. Other characters than C's become `_`, and `_` is added to a
  /// keyword, a standard macro, a name that generated code uses, or one that was given out before.
  std::string claim(std::string_view name);
  const std::set<std::string>& taken() const { return taken_; }

 private:
  std::set<std::string> taken_;
};

/// Lines that hide a program's macros, such as `N`, from the code between them.
struct MacroShield {
  std::string before;
  std::string after;
};

/// Only a name with a capital letter is taken to be a macro's.
MacroShield shieldFromMacros(const std::set<std::string>& identifiers);

/// A documentation comment that holds `text`, ending with a line break.
std::string blockComment(std::string_view text);

}  // namespace ndk::driver
