// Reads and verifies IR, and finds where in the text a fault lies.
#include "shim.h"

#include "llvm/AsmParser/LLParser.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/CodeGen/CommandFlags.h"
#include "llvm/IR/AutoUpgrade.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/ModuleSlotTracker.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/SubtargetFeature.h"
#include "llvm/Transforms/IPO/WholeProgramDevirt.h"

namespace passdag {

// Counted from 1; zero when unknown.
struct Place {
  unsigned Line, Column;
};

static void choose(Session &S, const TargetChoice &Choice) {
  S.Level = Choice.Level;
  S.Cpu = Choice.Cpu.Length ? Choice.Cpu.ref().str() : codegen::getCPUStr();
  SubtargetFeatures Features(codegen::getFeaturesStr());
  if (S.Cpu == "native") {
    S.Cpu = sys::getHostCPUName().str();
    for (const auto &[Name, Present] : sys::getHostCPUFeatures())
      Features.AddFeature(Name, Present);
  }
  for (StringRef Feature : split(Choice.Features.ref(), ','))
    Features.AddFeature(Feature.trim());
  S.Features = Features.getString();
}

// Parses without upgrading debug information, which would abort on a broken module.
std::unique_ptr<Module> parseText(StringRef Source, StringRef Name, LLVMContext &Context,
                                  SMDiagnostic &Fault, DataLayoutCallbackTy Layout,
                                  AsmParserContext *Places) {
  // The lexer needs a final zero byte, which the copy adds.
  SourceMgr Sources;
  unsigned Id = Sources.AddNewSourceBuffer(MemoryBuffer::getMemBufferCopy(Source, Name), SMLoc());
  auto M = std::make_unique<Module>(Name, Context);
  LLParser Parser(Sources.getMemoryBuffer(Id)->getBuffer(), Sources, Fault, M.get(), nullptr,
                  Context, nullptr, Places);
  return Parser.Run(false, Layout) ? nullptr : std::move(M);
}

static bool readModule(Session &S, StringRef Bytes, StringRef Name, const std::string &Override,
                       Place &Where, Sink Error) {
  // A module that names a target and no data layout gets the target's.
  auto Layout = [&](StringRef Named, StringRef Given) -> std::optional<std::string> {
    Triple TT(Override.empty() ? Named : StringRef(Override));
    if (!Given.empty() || !TT.getArch())
      return std::nullopt;
    auto Machine = expectedToOptional(createMachine(S, TT, false));
    if (!Machine)
      return std::nullopt;
    return (*Machine)->createDataLayout().getStringRepresentation();
  };

  Owned &Own = *S.Own;
  if (isBitcode(Bytes.bytes_begin(), Bytes.bytes_end())) {
    auto M = parseBitcodeFile(MemoryBufferRef(Bytes, Name), Own.Context, ParserCallbacks(Layout));
    if (!M)
      return Error.fail("the bitcode is truncated or damaged (" + toString(M.takeError()) + ")");
    Own.M = std::move(*M);
    return true;
  }
  SMDiagnostic Fault;
  Own.M = parseText(Bytes, Name, Own.Context, Fault, Layout);
  if (!Own.M) {
    Where = {unsigned(std::max(Fault.getLineNo(), 0)), unsigned(Fault.getColumnNo() + 1)};
    return Error.fail(Fault.getMessage());
  }
  bool BrokenDebugInfo;
  if (getDebugMetadataVersionFromModule(*Own.M) != DEBUG_METADATA_VERSION ||
      !verifyModule(*Own.M, nullptr, &BrokenDebugInfo))
    UpgradeDebugInfo(*Own.M);
  return true;
}

// A copy of a module that has been through here already must not get its attributes twice.
extern "C" Session *passdag_parse(Text Bytes, Text Name, const TargetChoice *Choice, bool IsCopy,
                                  Place *Where, Sink Error) {
  std::unique_ptr<Session> S = newOwnedSession();
  choose(*S, *Choice);
  std::string Override = Choice->Triple.Length ? Triple::normalize(Choice->Triple.ref()) : "";
  if (!readModule(*S, Bytes.ref(), Name.ref(), Override, *Where, Error) || !S->succeeded(Error))
    return nullptr;
  Module &M = *S->Own->M;
  if (!Override.empty())
    M.setTargetTriple(Triple(Override));
  if (!setUpAnalyses(*S, Error))
    return nullptr;
  if (!IsCopy) {
    updateVCallVisibilityInModule(M, false, {}, false, [](StringRef) { return true; });
    bool HasTarget = M.getTargetTriple().getArch();
    codegen::setFunctionAttributes(HasTarget ? S->Cpu : "", HasTarget ? S->Features : "", M);
  }
  return S.release();
}

extern "C" bool passdag_verify(Session *S, Function *F, Sink Error) {
  SinkStream Messages(Error);
  if (!F)
    return !verifyModule(*S->M, &Messages);
  if (verifyFunction(*F, &Messages))
    return false;
  for (const Function *Other : S->AlsoChanged) {
    if (Other != F && verifyFunction(*Other)) {
      Messages << "in `" << Other->getName() << "`: ";
      return !verifyFunction(*Other, &Messages);
    }
  }
  return true;
}

// The verifier prints what it objects to, the offender last, but gives no handle on it.
static const Instruction *offender(const Function &F, StringRef Message) {
  SmallVector<StringRef> Lines;
  Message.split(Lines, '\n', -1, false);
  auto Quoted = ArrayRef(Lines).drop_front().take_while(
      [](StringRef Line) { return Line.starts_with(" ") || Line.contains('%'); });
  ModuleSlotTracker Slots(F.getParent());
  StringMap<const Instruction *> Printed;
  for (const Instruction &I : instructions(F)) {
    std::string Line;
    raw_string_ostream Out(Line);
    I.print(Out, Slots);
    Printed.try_emplace(Line, &I);
  }
  for (StringRef Line : reverse(Quoted))
    if (const Instruction *I = Printed.lookup(Line))
      return I;
  return nullptr;
}

// Where the first fault of text that parses and does not verify is. Tracking places is slow, so
// it takes a second parse, made only when there is a fault.
extern "C" Place passdag_locate_fault(Text Source) {
  LLVMContext Context;
  SMDiagnostic Fault;
  AsmParserContext Places;
  std::unique_ptr<Module> M = parseText(Source.ref(), "", Context, Fault, layoutAsGiven, &Places);
  if (!M)
    return {};
  for (const Function &F : *M) {
    std::string Message;
    raw_string_ostream Out(Message);
    if (F.isDeclaration() || !verifyFunction(F, &Out))
      continue;
    const Instruction *I = offender(F, Message);
    if (auto Range = I ? Places.getInstructionLocation(I) : Places.getFunctionLocation(&F))
      return {Range->Start.Line + 1, Range->Start.Col + 1};
  }
  return {};
}

} // namespace passdag
