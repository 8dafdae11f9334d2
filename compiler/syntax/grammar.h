#pragma once

#include "compiler/syntax/combinators.h"

/// The grammar of a file. It is costly to compile: only parser.cpp and its test include it.
/// No two alternatives share a prefix that can nest, so parsing takes linear time.
namespace ndk::syntax::grammar {

using peg::at, peg::not_at, peg::one, peg::opt, peg::plus, peg::seq, peg::sor, peg::star;
using B = Builder;

// Tokens. Each skips the blanks after it, so that an error lands on the token at fault.

struct LineComment : seq<sor<Spelled<"//">, Spelled<"#pragma unroll">>, star<peg::not_one<'\n'>>> {
};
struct BlockComment : seq<Spelled<"/*">, peg::until<Spelled<"*/">>> {};
struct Skip : star<sor<peg::space, LineComment, BlockComment, Spelled<"std::">>> {};

template <class Rule>
struct Token : seq<Lexeme<false, Rule>, Skip> {};
/// A token that the builder needs.
template <class Rule>
struct Kept : seq<Lexeme<true, Rule>, Skip> {};

template <Text... Words>
struct AnyOf : sor<seq<Spelled<Words>, not_at<peg::identifier_other>>...> {};
template <Text Word>
struct Keyword : Token<AnyOf<Word>> {};
template <Text Spelling>
struct Sign : Token<Spelled<Spelling>> {};

inline bool isName(const B&, std::string_view word) {
  return word == "kernel" || (!isReservedWord(word) && !builtinType(word));
}
inline bool isUnreserved(const B&, std::string_view word) { return !isReservedWord(word); }
inline bool isType(const B& builder, std::string_view word) { return builder.isType(word); }

struct Identifier : Kept<WordWhere<isName>> {};
struct NewName : Expect<"a name", Identifier> {};
struct Semicolon : Expect<"`;`", Sign<";">> {};
struct Colon : Expect<"`:`", Sign<":">> {};

/// Names that are no types pass too, `long long` among them, so that they can get a hint.
struct Type
    : Build<&B::typeName, sor<seq<Kept<AnyOf<"unsigned", "signed", "long", "short">>,
                                  star<Kept<AnyOf<"int", "long", "short", "char", "double">>>>,
                              Kept<sor<AnyOf<"auto", "void">, WordWhere<isUnreserved>>>>> {};
struct KnownType : seq<at<WordWhere<isType>>, Type> {};

template <class Rule>
using InBrackets = Nested<B::Nesting::Brackets, Rule>;
template <class Rule>
struct Parens : Paired<"`)`", Sign<"(">, InBrackets<Rule>, Sign<")">> {};
template <class Rule>
struct Squares : Paired<"`]`", Sign<"[">, InBrackets<Rule>, Sign<"]">> {};

/// One or more, with commas between them and perhaps after them.
template <class Rule>
struct List : seq<Rule, star<Sign<",">, not_at<one<')', ']', '}', '>'>>, Rule>, opt<Sign<",">>> {};
template <class Rule>
struct MaybeList : sor<at<one<')', ']', '}'>>, List<Rule>> {};

// Expressions. Operators are matched as a flat list, which the builder groups by precedence.

struct Expression;
struct Sequence;
struct Value : Expect<"an expression", Expression> {};
struct Values : Expect<"an expression", Sequence> {};

/// As in C, whatever could continue a number is part of it.
struct Digits
    : seq<opt<one<'.'>>, peg::digit,
          star<sor<seq<one<'e', 'E', 'p', 'P'>, one<'+', '-'>>, peg::identifier_other, one<'.'>>>> {
};
struct HexInteger : seq<one<'0'>, one<'x', 'X'>, plus<peg::xdigit>,
                        not_at<sor<peg::identifier_other, one<'.'>>>> {};
template <char Quote>
struct Quoted : seq<one<Quote>, peg::until<one<Quote>, opt<one<'\\'>>, peg::any>> {};

struct Number : Build<&B::number, Kept<sor<HexInteger, Digits, Quoted<'\''>>>> {};
struct String : Build<&B::string, plus<Kept<Quoted<'"'>>>> {};
struct Ellipsis : Build<&B::node<ExprKind::Ellipsis>, Sign<"...">> {};
struct Reference : Build<&B::name, sor<KnownType, Identifier>> {};
struct Group : Build<&B::group, Parens<Values>> {};

struct AnySize : Build<&B::node<ExprKind::AnySize>, Sign<":">> {};
struct Dim : sor<AnySize, Value> {};
struct Range : Build<&B::range, Value, opt<Sign<":">, Value, opt<Sign<":">, Value>>> {};
struct Subscript : sor<AnySize, Range> {};
struct Braced : Build<&B::node<ExprKind::List>,
                      Paired<"`}`", Sign<"{">, InBrackets<MaybeList<Value>>, Sign<"}">>> {};

struct TypeArguments
    : Build<&B::instantiate,
            sor<at<Sign<"<">, KnownType, one<'>', ','>>,
                seq<After<"bitcast">, at<Sign<"<">, Type, Sign<">">, one<'('>>>>,
            Sign<"<">, List<Expect<"a type", Build<&B::name, Type>>>, Expect<"`>`", Sign<">">>> {};
struct LimitStart
    : seq<Keyword<"numeric_limits">, Sign<"<">, Build<&B::name, Type>, Sign<">">, Sign<"::">> {};
struct Limit : Build<&B::limit, at<LimitStart>, LimitStart, NewName> {};
struct Step : Kept<sor<Spelled<"++">, Spelled<"--">>> {};
struct Suffix : sor<Build<&B::call, Parens<MaybeList<Subscript>>>,
                    Build<&B::index, Squares<MaybeList<Subscript>>>,
                    Build<&B::member, not_at<Spelled<"...">>, Sign<".">, NewName>,
                    Build<&B::increment, Step>> {};

/// `(size_t)n` can only be a cast, although its type is unknown.
struct Cast : seq<at<Sign<"(">, sor<seq<KnownType, one<')'>>,
                                    seq<Type, one<')'>, star<peg::blank>, peg::identifier_other>>>,
                  Sign<"(">, Type, Sign<")">> {};
struct Prefix : sor<Step, Kept<one<'-', '+', '!', '~', '&'>>, Cast> {};
struct Primary
    : sor<Limit, seq<Reference, opt<TypeArguments>>, Number, Group, String, Ellipsis, Braced> {};
struct Postfixed : seq<Primary, star<Suffix>> {};
struct Operand
    : Build<&B::prefixes, sor<seq<plus<Prefix>, Expect<"an operand", Postfixed>>, Postfixed>> {};

struct Infix : Kept<sor<Spelled<"&&">, Spelled<"||">, Spelled<"!=">,
                        seq<sor<Spelled<"<<">, Spelled<">>">,
                                one<'+', '-', '*', '/', '%', '&', '|', '^', '<', '>', '='>>,
                            opt<one<'='>>>>> {};
struct Choice : seq<Kept<one<'?'>>, InBrackets<Values>, Colon> {};
struct Expression
    : Build<&B::operators, Operand, star<sor<Infix, Choice>, Expect<"an operand", Operand>>> {};
struct Sequence : Build<&B::operators, Expression, star<Kept<one<','>>, Value>> {};

// Variables.

/// `constexpr` is a name unless a type follows it.
struct Constexpr : seq<AnyOf<"constexpr">, at<Skip, sor<WordWhere<isType>, AnyOf<"auto">>>> {};
struct Const : Kept<sor<AnyOf<"const">, Constexpr>> {};
struct VariableType : Build<&B::variableType, opt<Const>, Expect<"a type", Type>, opt<Const>,
                            opt<Squares<List<Dim>>>> {};
struct VariableName : Build<&B::variableName, NewName> {};
struct VariableValue : Build<&B::variableValue, Sign<"=">, Value> {};

struct Inferred : Build<&B::node<ExprKind::Inferred>, at<one<']'>>> {};
struct TrailingDims : Build<&B::variableDims, plus<Squares<sor<Inferred, List<Dim>>>>> {};

/// `@boundary(constant(0), wrap)` uses a reserved word as a name.
struct AttributeArgument : sor<seq<Build<&B::name, Kept<AnyOf<"constant">>>, opt<Suffix>>, Value> {
};
template <auto Reduce>
struct Attribute : Build<Reduce, Sign<"@">, Expect<"a name", Kept<peg::identifier>>,
                         opt<Parens<MaybeList<AttributeArgument>>>> {};

struct ValueAndAttributes : star<sor<VariableValue, Attribute<&B::variableAttribute>>> {};
/// `int i(0)`, unless it looks like the head of a function.
struct ValueInParens
    : Build<&B::variableValue,
            at<Sign<"(">,
               not_at<sor<one<')'>, AnyOf<"const", "void">, seq<KnownType, not_at<one<'('>>>>>>,
            Parens<Value>> {};
struct Declarator : seq<VariableName, opt<sor<TrailingDims, ValueInParens>>, ValueAndAttributes> {};
struct Parameter
    : seq<VariableType, Build<&B::variableName, opt<Kept<one<'&'>>>, NewName>, ValueAndAttributes> {
};
struct Parameters : Expect<"`(`", Parens<MaybeList<Parameter>>> {};

// Statements.

template <StmtKind Kind, class... Rules>
struct Stmt : Build<&B::statement<Kind>, Rules...> {};

struct Statement;
struct ImportStart : seq<Keyword<"import">, at<one<'"'>>> {};
struct ItemKeyword
    : sor<seq<Token<AnyOf<"kernel", "func", "constant">>, peg::identifier_first>, ImportStart> {};
template <class End>
struct StatementsUntil
    : star<not_at<sor<peg::eof, ItemKeyword, End>>, Recover<&B::recoverStatement, Statement>> {};
struct Block : Stmt<StmtKind::Block,
                    Paired<"`}`", Sign<"{">,
                           Nested<B::Nesting::Statements, StatementsUntil<one<'}'>>>, Sign<"}">>> {
};
struct Body : sor<Block, Nested<B::Nesting::Statements, Statement>> {};
struct Condition : Expect<"`(`", Parens<Values>> {};

/// Two words in a row can only be a declaration, even if the first is no known type.
struct DeclarationStart
    : sor<AnyOf<"const", "auto", "void">, Constexpr, seq<KnownType, not_at<one<'('>>>,
          seq<not_at<AnyOf<"not">>, Type,
              opt<one<'['>, star<peg::not_one<'[', ']', ';'>>, Sign<"]">>, WordWhere<isName>>> {};
struct Declaration : Stmt<StmtKind::Declaration, at<DeclarationStart>, VariableType, Declarator,
                          star<Sign<",">, Declarator>, Semicolon> {};
struct Simple : sor<Stmt<StmtKind::Empty, Sign<";">>, Declaration,
                    Stmt<StmtKind::Expression, Sequence, Semicolon>> {};

struct If
    : Stmt<
          StmtKind::If, Keyword<"if">, Condition, Body,
          star<at<Keyword<"else">, Keyword<"if">>, Keyword<"else">, Keyword<"if">, Condition, Body>,
          opt<Keyword<"else">, Body>> {};

struct NameIn : seq<at<Identifier, Keyword<"in">>, Identifier, Keyword<"in">> {};
struct MaybeSequence : sor<Sequence, Build<&B::absent, peg::success>> {};
struct ForHeader
    : sor<seq<NameIn, Range>,
          seq<Expect<"a declaration or `i in`", Simple>, MaybeSequence, Semicolon, MaybeSequence>> {
};
struct For : Stmt<StmtKind::For, Keyword<"for">, Expect<"`(`", Parens<ForHeader>>, Body> {};

/// `serial` is a name in `[serial]`, `[serial - 1]` and `[serial in n]`.
struct Marking
    : Build<&B::axisMarking, Kept<AnyOf<"serial", "parallel">>,
            at<sor<peg::identifier_other, one<'(', '.'>>>,
            not_at<Keyword<"in">,
                   not_at<sor<one<',', ']'>, seq<Keyword<"in">, not_at<one<',', ']'>>>>>>> {};
struct Axis : Build<&B::axis, opt<Marking>, sor<seq<NameIn, sor<AnySize, Range>>, Dim>> {};
struct Nest : Stmt<StmtKind::Nest, at<Keyword<"for">, one<'['>>, Keyword<"for">,
                   Squares<List<Axis>>, Body> {};

struct While : Stmt<StmtKind::While, Keyword<"while">, Condition, Body> {};
struct DoWhile : Stmt<StmtKind::DoWhile, Keyword<"do">, Body, Expect<"`while`", Keyword<"while">>,
                      Condition, Semicolon> {};
struct Switch : Stmt<StmtKind::Switch, Keyword<"switch">, Condition, Expect<"`{`", Block>> {};
struct Case : Stmt<StmtKind::Case, sor<seq<Keyword<"case">, Value>, Keyword<"default">>, Colon> {};
struct Jump : sor<Stmt<StmtKind::Break, Keyword<"break">, Semicolon>,
                  Stmt<StmtKind::Continue, Keyword<"continue">, Semicolon>,
                  Stmt<StmtKind::Return, Keyword<"return">, opt<Sequence>, Semicolon>> {};

struct Statement
    : Expect<"a statement", sor<Block, If, Nest, For, While, DoWhile, Switch, Case, Jump, Simple>> {
};

// Items.

struct Generics : Build<&B::generics, Sign<"<">, List<NewName>, Expect<"`>`", Sign<">">>> {};

/// Its file has been added to the source before parsing.
struct Import : Build<&B::import, ImportStart, Build<&B::string, Kept<Quoted<'"'>>>, Semicolon> {};

struct Constant : Build<&B::constant, Keyword<"constant">, VariableType, VariableName,
                        Expect<"`=`", VariableValue>, Semicolon> {};

struct Func
    : Build<&B::func, Keyword<"func">, Expect<"a type", Type>, opt<Squares<List<Dim>>>, NewName,
            opt<Generics>, Parameters, star<Attribute<&B::funcAttribute>>, Expect<"`{`", Block>> {};

struct Arrow : Expect<"`<<`", Sign<"<<">> {};
struct Signature : Build<&B::signature, opt<Generics>, Build<&B::outputs, Parameters>, Arrow,
                         Expect<"`[`", Squares<MaybeList<Axis>>>, Arrow, Parameters,
                         star<Attribute<&B::kernelAttribute>>> {};

/// No statement starts like this, so a second kernel that lacks its name is seen for what it is.
struct SignatureStart : sor<seq<Sign<"<">, Identifier, one<'>', ','>>,
                            seq<Sign<"(">, KnownType, sor<one<'['>, peg::identifier_first>>> {};
struct Kernel : Build<&B::kernel, sor<seq<Keyword<"kernel">, NewName>, at<one<'(', '<'>>>,
                      Signature, Colon, StatementsUntil<SignatureStart>> {};

struct Item : Expect<"a kernel, a `func` or a `constant`", sor<Import, Constant, Func, Kernel>> {};
struct File : seq<Skip, peg::until<peg::eof, Recover<&B::recoverItem, Item>>> {};

}  // namespace ndk::syntax::grammar
