// Replaces one function by a definition in text, which is read as a part of the module's own text.
#include "shim.h"

#include "llvm/Analysis/GlobalsModRef.h"
#include "llvm/AsmParser/LLParser.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/ModuleSlotTracker.h"
#include "llvm/IR/TypeFinder.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/SourceMgr.h"

namespace passdag {

// What a text holds beside its one definition.
struct Fragment {
  // The text, with blanks for the declarations that the module has already.
  std::string Source;
  // The numbers of the attribute groups and metadata that it defines for itself.
  DenseSet<uint64_t> OwnGroups, OwnMetadata;
};

// Refuses a text that is not about `Name` alone. The parser would apply the rest to the module.
static bool scanFragment(Module &M, StringRef Name, Fragment &Part, SMDiagnostic &Fault) {
  SourceMgr Sources;
  unsigned Id = Sources.AddNewSourceBuffer(MemoryBuffer::getMemBufferCopy(Part.Source), SMLoc());
  StringRef Buffer = Sources.getMemoryBuffer(Id)->getBuffer();
  SMDiagnostic Unread;
  LLLexer Lexer(Buffer, Sources, Unread, M.getContext());
  auto Refuse = [&](SMLoc At, const Twine &Message) {
    Fault = Sources.GetMessage(At, SourceMgr::DK_Error, Message);
    return false;
  };
  // The keyword whose function has not been named yet, and the two tokens before this one.
  lltok::Kind Heading = lltok::Eof, Last = lltok::Eof, BeforeLast = lltok::Eof;
  SMLoc HeadingAt, LastAt;
  uint64_t LastNumber = 0;
  bool IsDefined = false;
  for (lltok::Kind Kind; (Kind = Lexer.Lex()) != lltok::Eof;
       BeforeLast = Last, Last = Kind, LastAt = Lexer.getLoc()) {
    // The parser meets the same fault, and words it better.
    if (Kind == lltok::Error)
      return true;
    if (Kind == lltok::kw_source_filename || Kind == lltok::kw_triple ||
        Kind == lltok::kw_datalayout || Kind == lltok::kw_module ||
        (Kind == lltok::equal && Last == lltok::MetadataVar))
      return Refuse(Kind == lltok::equal ? LastAt : Lexer.getLoc(),
                    "this is a setting of the whole module, which an edit cannot change");
    if (Kind == lltok::kw_define || Kind == lltok::kw_declare) {
      Heading = Kind;
      HeadingAt = Lexer.getLoc();
    } else if ((Kind == lltok::GlobalVar || Kind == lltok::GlobalID) && Heading != lltok::Eof) {
      StringRef Named = Kind == lltok::GlobalVar ? StringRef(Lexer.getStrVal()) : "";
      if (Heading == lltok::kw_define && Named != Name)
        return Refuse(Lexer.getLoc(), "the text can define only `" + Name + "`");
      IsDefined |= Heading == lltok::kw_define;
      if (Heading == lltok::kw_declare && M.getFunction(Named)) {
        size_t Start = HeadingAt.getPointer() - Buffer.data();
        size_t End = Buffer.find('\n', Lexer.getLoc().getPointer() - Buffer.data());
        for (size_t At = Start; At != std::min(End, Buffer.size()); ++At)
          Part.Source[At] = Buffer[At] == '\n' ? '\n' : ' ';
      }
      Heading = lltok::Eof;
    } else if (Kind == lltok::AttrGrpID && Last == lltok::kw_attributes) {
      Part.OwnGroups.insert(Lexer.getUIntVal());
    } else if (Kind == lltok::APSInt) {
      LastNumber = Lexer.getAPSIntVal().getLimitedValue(UINT_MAX);
    } else if (Kind == lltok::equal && Last == lltok::APSInt && BeforeLast == lltok::exclaim) {
      Part.OwnMetadata.insert(LastNumber);
    }
  }
  return IsDefined || Refuse(Lexer.getLoc(), "the text does not define `" + Name + "`");
}

// Tells the parser what each name and number stands for in the module's printed text. The orders
// are those of the printer, whose own tables are hidden but for the metadata.
static void teachNumbers(Module &M, const Fragment &Part, LLParser &Parser) {
  TypeFinder Types;
  Types.run(M, false);
  for (StructType *Type : Types) {
    if (Type->hasName())
      Parser.NamedTypes[Type->getName()] = {Type, SMLoc()};
    else if (!Type->isLiteral())
      Parser.NumberedTypes.insert({unsigned(Parser.NumberedTypes.size()), {Type, SMLoc()}});
  }

  for (GlobalValue &G : concat<GlobalValue>(M.globals(), M.aliases(), M.ifuncs(), M.functions()))
    if (!G.hasName())
      Parser.NumberedVals.add(Parser.NumberedVals.getNext(), &G);

  DenseSet<AttributeSet> Groups;
  auto Number = [&](AttributeSet Group) {
    if (Group.hasAttributes() && Groups.insert(Group).second &&
        !Part.OwnGroups.contains(Groups.size() - 1))
      Parser.NumberedAttrBuilders.try_emplace(Groups.size() - 1, M.getContext(), Group);
  };
  for (GlobalVariable &G : M.globals())
    Number(G.getAttributes());
  for (Function &F : M)
    Number(F.getAttributes().getFnAttrs());
  for (Function &F : M)
    for (Instruction &I : instructions(F))
      if (auto *Call = dyn_cast<CallBase>(&I))
        Number(Call->getAttributes().getFnAttrs());

  // The tracker numbers nothing until it is asked about some value.
  ModuleSlotTracker Slots(&M);
  MDNode::get(M.getContext(), {})->printAsOperand(nulls(), Slots);
  ModuleSlotTracker::MachineMDNodeListType Nodes;
  Slots.collectMDNodes(Nodes, 0, UINT_MAX);
  for (auto [Slot, Node] : Nodes)
    if (!Part.OwnMetadata.contains(Slot))
      Parser.NumberedMetadata[Slot].reset(const_cast<MDNode *>(Node));
}

// Removes what a parse that failed has added to the module.
static void keepOnly(Module &M, const DenseSet<GlobalValue *> &Earlier) {
  SmallVector<GlobalValue *> Added;
  for (GlobalValue &G : M.global_values())
    if (!Earlier.contains(&G))
      Added.push_back(&G);
  for (GlobalValue *G : Added) {
    if (auto *F = dyn_cast<Function>(G))
      F->dropAllReferences();
    G->replaceAllUsesWith(PoisonValue::get(G->getType()));
  }
  for (GlobalValue *G : Added)
    G->eraseFromParent();
}

static bool hasBlockUsedElsewhere(Function &F) {
  auto IsOutside = [&](User *U) {
    return !isa<Instruction>(U) || cast<Instruction>(U)->getFunction() != &F;
  };
  return any_of(F, [&](BasicBlock &Block) {
    BlockAddress *Address = BlockAddress::lookup(&Block);
    return Address && any_of(Address->users(), IsOutside);
  });
}

// Whether a pass on a caller could tell the two apart.
static bool lookAlike(const Function &A, const Function &B) {
  auto Traits = [](const Function &F) {
    return std::make_tuple(F.getFunctionType(), F.getAttributes(), F.getLinkage(), F.getVisibility(),
                           F.getDLLStorageClass(), F.getUnnamedAddr(), F.isDSOLocal(),
                           F.getCallingConv(), F.getAlign(), F.getSection(), F.getComdat(),
                           F.isDeclaration());
  };
  return Traits(A) == Traits(B);
}

// `Old` stays the same object where it can, since its callers' results point to it.
static void moveInto(Function &Old, Function &New) {
  if (Old.getFunctionType() != New.getFunctionType()) {
    Old.getParent()->getFunctionList().splice(Old.getIterator(), Old.getParent()->getFunctionList(),
                                              New.getIterator());
    Old.replaceAllUsesWith(&New);
    return Old.eraseFromParent();
  }
  Old.dropAllReferences();
  Old.setLinkage(New.getLinkage());
  Old.copyAttributesFrom(&New);
  Old.setComdat(New.getComdat());
  Old.copyMetadata(&New, 0);
  for (Argument &A : Old.args())
    A.setName("");
  Old.splice(Old.end(), &New);
  for (auto [From, To] : zip(New.args(), Old.args())) {
    From.replaceAllUsesWith(&To);
    To.takeName(&From);
  }
  New.replaceAllUsesWith(&Old);
  Old.takeName(&New);
  New.eraseFromParent();
}

// If it fails, the module is as it was. `LooksNew` says whether more than the body has changed.
extern "C" bool passdag_replace_function(Session *S, Text Name, Text Source, bool *LooksNew,
                                         Place *Where, Sink Error) {
  Module &M = *S->M;
  std::string Called = Name.ref().str();
  Function *Old = M.getFunction(Called);
  if (!Old)
    return Error.fail("the module has no function called `" + Called + "`");
  if (hasBlockUsedElsewhere(*Old))
    return Error.fail("`" + Called + "` cannot be replaced: the address of one of its blocks is used outside it");

  SMDiagnostic Fault;
  auto Misread = [&] {
    *Where = {unsigned(std::max(Fault.getLineNo(), 0)), unsigned(Fault.getColumnNo() + 1)};
    return Error.fail(Fault.getMessage());
  };
  Fragment Part{Source.ref().str(), {}, {}};
  if (!scanFragment(M, Called, Part, Fault))
    return Misread();

  DenseSet<GlobalValue *> Earlier;
  for (GlobalValue &G : M.global_values())
    Earlier.insert(&G);
  SourceMgr Sources;
  unsigned Id = Sources.AddNewSourceBuffer(MemoryBuffer::getMemBufferCopy(Part.Source), SMLoc());
  // The parser resets the attributes of every intrinsic, also of those that passes have added to.
  SmallVector<std::pair<Function *, AttributeList>> Intrinsics;
  for (Function &F : M)
    if (F.isIntrinsic())
      Intrinsics.emplace_back(&F, F.getAttributes());
  bool IsMisread;
  {
    LLParser Parser(Sources.getMemoryBuffer(Id)->getBuffer(), Sources, Fault, &M, nullptr,
                    M.getContext());
    teachNumbers(M, Part, Parser);
    Old->setName("");
    IsMisread = Parser.Run(false, layoutAsGiven);
  }
  for (auto [F, Attributes] : Intrinsics)
    F->setAttributes(Attributes);
  std::string Invalid;
  raw_string_ostream Out(Invalid);
  for (Function &F : M)
    if (!IsMisread && !Earlier.contains(&F))
      verifyFunction(F, &Out);
  Function *New = M.getFunction(Called);
  if (!IsMisread && Invalid.empty() && (!New || New->getType() != Old->getType()))
    Invalid = "`" + Called + "` must stay in its address space";
  if (IsMisread || !Invalid.empty()) {
    keepOnly(M, Earlier);
    Old->setName(Called);
    return IsMisread ? Misread() : Error.fail("invalid IR: " + Invalid);
  }

  *LooksNew = !lookAlike(*Old, *New);
  PreservedAnalyses Preserved = PreservedAnalyses::none();
  // It sums up what each function does, and outlives any invalidation that does not name it.
  Preserved.abandon<GlobalsAA>();
  if (!*LooksNew) {
    Preserved.preserve<FunctionAnalysisManagerModuleProxy>();
    Preserved.preserveSet<AllAnalysesOn<Function>>();
  }
  S->FAM->invalidate(*Old, PreservedAnalyses::none());
  S->FAM->clear(*Old, Called);
  S->MAM->invalidate(M, Preserved);
  S->MAM->getResult<FunctionAnalysisManagerModuleProxy>(M);
  S->EverChanged = true;
  S->Form = LoopForm::None;
  moveInto(*Old, *New);
  return true;
}

} // namespace passdag
