// Pieces: parts of a module as bytes that belong to no context.
//
// A piece is both what a job's key is made from and all that the job is given, so a stored result
// cannot depend on anything that its key omits. Bitcode would serve, but it holds only whole
// modules, and a module for each function takes ten times as long to write and to read.
//
// A piece names the globals that it uses. It has a preamble, which `src/incremental/piece.rs` reads
// too, then the definitions of its types, constants and metadata, each before its first use, and
// then its contents. Only the build that wrote a piece reads it, and the store checks its bytes.
#pragma once

#include "shim.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Instructions.h"

namespace passdag::isolate {

enum class PieceKind {
  // What every job needs of the module: its target and its flags.
  Environment,
  // What the users of one global see of it.
  Header,
  // The code of functions, the initializers of variables and the targets of aliases.
  Body,
  // What a job did besides changing its functions.
  Notes,
};

// The bits of a header's preamble.
constexpr unsigned IsFunction = 1, IsAlias = 2, IsDefined = 4;
// A constant whose initializer passes may read.
constexpr unsigned IsFoldable = 8;
constexpr unsigned IsLocal = 16, IsPrivate = 32, IsNeverInlined = 64, IsAlwaysInlined = 128;
constexpr unsigned MayHaveLocalAlias = 256;

enum class Definition { Type, Attributes, AttributeList, Constant, String, Wrapper, Location,
                        Expression, Node, Operands, Blocks };
enum class Record { Function, Variable, Alias, Attachments, Callee, Named, Assembly, Alignment,
                    Remark };
enum class Operand { Earlier, Constant, Block, Other };
enum class OtherOperand { Later, Metadata };
enum class MetadataOperand { Shared, Local, List };
// A shell gets its operands later, which is how cycles are written.
enum class NodeForm { Uniqued, Distinct, Shell };

constexpr unsigned FixedMetadataKinds = 0
#define LLVM_FIXED_MD_KIND(Id, Name, Value) +1
#include "llvm/IR/FixedMetadataKinds.def"
#undef LLVM_FIXED_MD_KIND
    ;

struct Output {
  std::string Bytes;

  template <typename T> void number(T Value) {
    auto Rest = uint64_t(Value);
    for (; Rest >= 128; Rest >>= 7)
      Bytes.push_back(char(Rest | 128));
    Bytes.push_back(char(Rest));
  }
  template <typename... T> void numbers(T... Values) { (number(Values), ...); }
  template <typename T> void list(const T &Values) {
    number(Values.size());
    for (auto Value : Values)
      number(Value);
  }
  void text(StringRef Value) {
    number(Value.size());
    Bytes.append(Value.data(), Value.size());
  }
  void wide(const APInt &Value) {
    number(Value.getBitWidth());
    for (unsigned I = 0; I < Value.getNumWords(); ++I)
      number(Value.getRawData()[I]);
  }
};

struct Input {
  const char *Next, *End;

  explicit Input(StringRef Bytes) : Next(Bytes.begin()), End(Bytes.end()) {}
  bool isDone() const { return Next == End; }

  template <typename T = uint64_t> T number() {
    uint64_t Value = 0;
    for (unsigned Shift = 0;; Shift += 7) {
      auto Byte = uint8_t(*Next++);
      Value |= uint64_t(Byte & 127) << Shift;
      if (Byte < 128)
        return T(Value);
    }
  }
  template <typename T> SmallVector<T> list() {
    SmallVector<T> Values(number());
    for (T &Value : Values)
      Value = number<T>();
    return Values;
  }
  StringRef text() {
    size_t Length = number();
    return {std::exchange(Next, Next + Length), Length};
  }
  APInt wide() {
    unsigned Width = number();
    if (Width <= 64)
      return APInt(Width, Width ? number() : 0);
    SmallVector<uint64_t, 4> Words(APInt::getNumWords(Width));
    for (uint64_t &Word : Words)
      Word = number();
    return APInt(Width, Words);
  }
};

// Passes need little of debug information, so an optimizing job gets a stand-in for each scope and
// variable, and for each line its place in a table. Moving code up or down then changes no piece.
// A mask has the real ones for one piece, whose first function gives it its name.
struct Mask {
  std::vector<MDNode *> Nodes;
  std::vector<unsigned> Lines = {0};
  DenseMap<unsigned, unsigned> Places;
};

// The stand-ins in a job's context, each with the name of its mask and its place there.
struct StandIns {
  StringMap<DenseMap<unsigned, MDNode *>> ByName;
  DenseMap<const MDNode *, std::pair<StringRef, unsigned>> Names;
};

// Calls `Visit` on each field of a debug node that is not an operand, and `VisitLine` on those that
// a mask hides. Returns the size of the node's class, or 0 if it is not known. `N` may be null.
template <typename VisitT, typename VisitLineT>
size_t visitFields(unsigned Class, MDNode *N, VisitT Visit, VisitLineT VisitLine) {
  auto OfType = [&](DIType &T) { Visit(T.Line), Visit(T.Flags), Visit(T.NumExtraInhabitants); };
  auto OfBasic = [&](DIBasicType &T) { OfType(T), Visit(T.Encoding), Visit(T.DataSizeInBits); };
  if (N) {
    bool First = N->SubclassData1;
    Visit(First), Visit(N->SubclassData16);
    N->SubclassData1 = First;
    if (Class == Metadata::DILexicalBlockKind || Class == Metadata::DILabelKind)
      VisitLine(N->SubclassData32);
    else
      Visit(N->SubclassData32);
  }
  // The sizes are those of LLVM 22 on a 64-bit machine. A new field would be lost.
#define FIELDS(ClassT, Size, ...)                                                                  \
  case Metadata::ClassT##Kind:                                                                     \
    static_assert(sizeof(void *) != 8 || sizeof(ClassT) == Size);                                  \
    if ([[maybe_unused]] auto *D = static_cast<ClassT *>(N)) {                                     \
      __VA_ARGS__;                                                                                 \
    }                                                                                              \
    return sizeof(ClassT);
  switch (Class) {
    FIELDS(DIBasicType, 40, OfBasic(*D))
    FIELDS(DICommonBlock, 16)
    FIELDS(DICompileUnit, 56, Visit(D->SourceLanguage.Version), Visit(D->SourceLanguage.Name),
           Visit(D->SourceLanguage.HasVersion), Visit(D->RuntimeVersion), Visit(D->DWOId),
           Visit(D->EmissionKind), Visit(D->NameTableKind), Visit(D->IsOptimized),
           Visit(D->SplitDebugInlining), Visit(D->DebugInfoForProfiling),
           Visit(D->RangesBaseAddress))
    FIELDS(DICompositeType, 40, OfType(*D), Visit(D->RuntimeLang), Visit(D->EnumKind))
    FIELDS(DIDerivedType, 40, OfType(*D), Visit(D->DWARFAddressSpace))
    FIELDS(DIEnumerator, 32, Visit(D->Value))
    FIELDS(DIFixedPointType, 80, OfBasic(*D), Visit(D->Kind), Visit(D->Factor), Visit(D->Numerator),
           Visit(D->Denominator))
    FIELDS(DIGenericSubrange, 16)
    FIELDS(DIGlobalVariable, 24, Visit(D->Line), Visit(D->IsLocalToUnit), Visit(D->IsDefinition))
    FIELDS(DIGlobalVariableExpression, 16)
    FIELDS(DIImportedEntity, 16)
    FIELDS(DILabel, 32, Visit(D->Column), Visit(D->CoroSuspendIdx), Visit(D->IsArtificial))
    FIELDS(DILexicalBlock, 24, Visit(D->Column))
    FIELDS(DILexicalBlockFile, 16)
    FIELDS(DILocalVariable, 32, unsigned Arg = D->Arg; VisitLine(D->Line), Visit(Arg),
           Visit(D->Flags), D->Arg = Arg)
    FIELDS(DIMacro, 16)
    FIELDS(DIMacroFile, 16)
    FIELDS(DIModule, 16)
    FIELDS(DINamespace, 16)
    FIELDS(DIObjCProperty, 24, Visit(D->Line), Visit(D->Attributes))
    FIELDS(DIStringType, 32, OfType(*D), Visit(D->Encoding))
    FIELDS(DISubprogram, 40, VisitLine(D->Line), VisitLine(D->ScopeLine), Visit(D->VirtualIndex),
           Visit(D->ThisAdjustment), Visit(D->Flags), Visit(D->SPFlags))
    FIELDS(DISubrange, 16)
    FIELDS(DISubrangeType, 32, OfType(*D))
    FIELDS(DISubroutineType, 32, OfType(*D), Visit(D->CC))
    FIELDS(DITemplateTypeParameter, 16)
    FIELDS(DITemplateValueParameter, 16)
  }
#undef FIELDS
  return 0;
}

// Classes whose nodes hold nothing but operands that matter here, and are made through LLVM's API.
inline bool hasNoFields(unsigned Class) {
  return Class == Metadata::MDTupleKind || Class == Metadata::DIFileKind ||
         Class == Metadata::DIAssignIDKind;
}

// A remark or a warning of an optimization, as a job has caught it.
struct Remark {
  int Kind;
  bool IsVerbose;
  std::string Pass, Name, FunctionName, Message;
  DiagnosticLocation Place;
};

// Writes one piece. Set at most one of `Hiding` and `Known`; with neither, debug nodes are real.
class Writer {
public:
  // The structures that keep their names. Null means all. Others are written by their layout alone,
  // since the numbers in names such as `struct.anon.12` shift.
  const DenseSet<Type *> *Named = nullptr;
  Mask *Hiding = nullptr;
  StringRef MaskName;
  bool KeepsLines = false;
  const StandIns *Known = nullptr;
  // If set, classes with a linker's name are only declared, and are added here.
  SetVector<Metadata *> *Declared = nullptr;
  // Why the piece cannot be written, if it cannot.
  std::string Refusal;

  explicit Writer(LLVMContext &Context) : Context(Context) {}

  void environment(const Module &);
  void header(const GlobalValue &);
  void bodies(ArrayRef<GlobalValue *>);
  void attachments(const GlobalObject &, ArrayRef<std::pair<unsigned, MDNode *>>);
  void callee(const Function &);
  void named(StringRef Name, ArrayRef<const MDNode *>);
  void assembly(const Module &);
  void alignment(const GlobalVariable &);
  void remark(const Remark &);
  // Gives a shell its operands. That is automatic, except for a real compile unit.
  void fill(const MDNode &, ArrayRef<Metadata *> Operands);
  void fillShells();
  unsigned metadata(const Metadata *);
  std::string finish(PieceKind, StringRef Name, unsigned Traits = 0);

  // The globals so far, with the number of direct calls to each.
  MapVector<const GlobalValue *, unsigned> Uses;
  SmallVector<const DICompileUnit *> Units;
  SmallVector<const DISubprogram *> Subprograms;

private:
  unsigned refuse(const Twine &Reason);
  unsigned global(const GlobalValue &);
  unsigned type(Type *);
  unsigned attributes(AttributeSet);
  unsigned attributes(AttributeList);
  unsigned constant(const Value *);
  unsigned node(const MDNode &);
  unsigned location(const DILocation &);
  unsigned line(unsigned);
  unsigned defineNode(const MDNode &, NodeForm, ArrayRef<unsigned> Operands);
  SmallVector<Metadata *, 16> operandsOf(const MDNode &);
  bool isOnlyDeclared(const MDNode &) const;
  void attached(ArrayRef<std::pair<unsigned, MDNode *>>);
  void function(const Function &);
  void variable(const GlobalVariable &);
  void instruction(const Instruction &);
  void call(const CallBase &);
  void debugRecords(const Instruction &);
  void operand(const Value *);
  void metadataOperand(const Metadata *);

  LLVMContext &Context;
  Output Definitions, Contents;
  // Each table counts from 1, and 0 means nothing.
  DenseMap<const void *, unsigned> Types, Sets, Lists, Constants, Nodes;
  unsigned NodeCount = 0, Size = 0, Current = 0;
  SmallVector<const MDNode *> Unfilled;
  SmallPtrSet<const Function *, 8> Functions;
  DenseMap<const Value *, unsigned> Locals;
};

// The variables whose initializers hold addresses of the blocks of `F`. They go with its body.
SmallSetVector<GlobalVariable *, 2> labelTables(const Function &F);
bool holdsLabels(const GlobalVariable &);

// Where pieces are read into.
struct Destination {
  Module &M;
  // Exactly one is set: the masks for the module that pieces came from, or a job's stand-ins.
  StringMap<Mask> *Masks = nullptr;
  StandIns *Made = nullptr;
  bool KeepsLines = false;
  // If set, code is to be generated for these globals alone.
  const StringSet<> *Emitted = nullptr;
  // The traits in each header that has been read.
  StringMap<unsigned> Traits = {};
};

// Reads a piece. The headers of the globals that it uses have been read.
void read(Destination &, StringRef Piece);

} // namespace passdag::isolate
