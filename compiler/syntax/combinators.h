#pragma once

#include <algorithm>
#include <string_view>
#include <tao/pegtl.hpp>
#include <utility>

#include "compiler/syntax/builder.h"
#include "compiler/syntax/scanner.h"

/// The rules that tie PEGTL to the `Builder`. Each matches as the sequence that it derives from,
/// so PEGTL's analysis sees through it. Under a lookahead none of them builds anything.
namespace ndk::syntax::grammar {

namespace peg = tao::pegtl;

template <std::size_t N>
struct Text {
  constexpr Text(const char (&text)[N]) { std::copy_n(text, N, characters); }
  constexpr std::string_view view() const { return {characters, N - 1}; }
  char characters[N];
};

template <Text T, std::size_t... I>
auto spell(std::index_sequence<I...>) -> peg::string<T.characters[I]...>;
template <Text T>
using Spelled = decltype(spell<T>(std::make_index_sequence<T.view().size()>{}));

/// Matches `Rules` through `Self::around(in, builder, inner)`, where `inner()` matches them, or
/// else leaves the input where it was.
template <class Self, class... Rules>
struct Around : peg::seq<Rules...> {
  template <peg::apply_mode A, peg::rewind_mode, template <class...> class Action,
            template <class...> class Control, class Input>
  static bool match(Input& in, Builder& builder) {
    const auto inner = [&] {
      return peg::seq<Rules...>::template match<A, peg::rewind_mode::required, Action, Control>(
          in, builder);
    };
    if constexpr (A == peg::apply_mode::action) {
      return Self::around(in, builder, inner);
    } else {
      return inner();
    }
  }
};

/// Once `Rules` have matched, has the builder's `Reduce` make a node of what they pushed.
template <auto Reduce, class... Rules>
struct Build : Around<Build<Reduce, Rules...>, Rules...> {
  static bool around(auto& in, Builder& builder, auto inner) {
    const Builder::Mark mark = builder.mark(in.current());
    if (!inner()) {
      builder.rewind(mark);
      return false;
    }
    (builder.*Reduce)(mark);
    return true;
  }
};

/// A syntax error unless `Rule` matches.
template <Text Expected, class Rule>
struct Expect : Around<Expect<Expected, Rule>, Rule> {
  static bool around(auto& in, Builder& builder, auto inner) {
    if (!inner()) builder.fail(in.current(), Expected.view(), nullptr);
    return true;
  }
};

template <bool Keep, class Rule>
struct Lexeme : Around<Lexeme<Keep, Rule>, Rule> {
  static bool around(auto& in, Builder& builder, auto inner) {
    const char* begin = in.current();
    if (!inner()) return false;
    builder.endToken(in.current());
    if (Keep) builder.pushToken(begin, in.current());
    return true;
  }
};

/// Counts one level against the limit. Every cycle of the grammar passes through one of these.
template <Builder::Nesting Kind, class... Rules>
struct Nested : Around<Nested<Kind, Rules...>, Rules...> {
  static bool around(auto& in, Builder& builder, auto inner) {
    builder.enter(Kind, in.current());
    const struct Leave {
      Builder& builder;
      ~Leave() { builder.leave(Kind); }
    } leave{builder};
    return inner();
  }
};

/// Once `Open` has matched, a failure is an error that expects `Closer` and points back at it.
template <Text Closer, class Open, class Inside, class Close>
struct Paired : peg::seq<Open, Inside, Close> {
  template <peg::apply_mode A, peg::rewind_mode, template <class...> class Action,
            template <class...> class Control, class Input>
  static bool match(Input& in, Builder& builder) {
    constexpr auto kRewind = peg::rewind_mode::required;
    const char* opener = in.current();
    if (!Control<Open>::template match<A, kRewind, Action, Control>(in, builder)) return false;
    if (!Control<Inside>::template match<A, kRewind, Action, Control>(in, builder) ||
        !Control<Close>::template match<A, kRewind, Action, Control>(in, builder)) {
      builder.fail(in.current(), Closer.view(), opener);
    }
    return true;
  }
};

/// After a syntax error in `Rule`, goes on from where the builder's `Resume` says.
template <auto Resume, class Rule>
struct Recover : Around<Recover<Resume, Rule>, Rule> {
  static bool around(auto& in, Builder& builder, auto inner) {
    const Builder::Mark mark = builder.mark(in.current());
    try {
      return inner();
    } catch (const SyntaxError& error) {
      in.iterator() = (builder.*Resume)(error, mark);
      return true;
    }
  }
};

/// An identifier for which `Test(builder, text)` holds.
template <auto Test>
struct WordWhere : peg::identifier {
  template <peg::apply_mode, peg::rewind_mode, template <class...> class, template <class...> class,
            class Input>
  static bool match(Input& in, Builder& builder) {
    const std::string_view word = wordAt({in.current(), in.size()});
    if (word.empty() || !Test(builder, word)) return false;
    in.bump(word.size());
    return true;
  }
};

/// Matches nothing, and only directly after the bare name `Word`.
template <Text Word>
struct After : peg::success {
  template <peg::apply_mode, peg::rewind_mode, template <class...> class, template <class...> class,
            class Input>
  static bool match(Input&, Builder& builder) {
    return builder.follows(Word.view());
  }
};

}  // namespace ndk::syntax::grammar
