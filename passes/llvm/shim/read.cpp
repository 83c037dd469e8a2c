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
  if (Choice.Relocation >= 0)
    S.Relocation = Reloc::Model(Choice.Relocation);
  S.FunctionSections = Choice.FunctionSections;
  S.DataSections = Choice.DataSections;
  if (const ProfileChoice &P = Choice.Profile; P.IsGiven)
    S.Profile.emplace(P.File.ref().str(), P.ContextSensitiveFile.ref().str(),
                      P.RemappingFile.ref().str(), P.MemoryFile.ref().str(), P.Action,
                      P.ContextSensitiveAction, PGOOptions::ColdFuncOpt::Default, P.DebugInfo,
                      P.PseudoProbes);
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

// The version of the LLVM that wrote the bitcode if that is a later release, or else nothing. Such
// bitcode may use old records in new ways, so reading it without an error would prove nothing.
static std::string newerProducer(MemoryBufferRef Bitcode) {
  std::string Producer = expectedToOptional(getBitcodeProducerString(Bitcode)).value_or("");
  StringRef Version = Producer;
  unsigned Major = 0;
  bool IsKnown = Version.consume_front("LLVM") && !StringRef(Version).consumeInteger(10, Major);
  return IsKnown && Major > LLVM_VERSION_MAJOR ? Version.str() : "";
}

// Text has no version of its own, but clang leaves its own in it.
static std::string hintOfNewerClang(StringRef Source) {
  unsigned Major = 0;
  if (Source.rsplit("clang version ").second.consumeInteger(10, Major) || Major <= LLVM_VERSION_MAJOR)
    return "";
  return ("\nthis IR comes from a newer LLVM (" + Twine(Major) + "), and passdag reads that of LLVM " +
          Twine(LLVM_VERSION_MAJOR) + " and earlier").str();
}

static bool readModule(Session &S, StringRef Bytes, StringRef Name, const std::string &Override,
                       Place &Where, Sink Error) {
  // A module that names a target and no data layout gets the target's.
  auto Layout = [&](StringRef Named, StringRef Given) -> std::optional<std::string> {
    Triple TT(Override.empty() ? Named : StringRef(Override));
    if (!Given.empty() || !TT.getArch())
      return std::nullopt;
    auto Machine = expectedToOptional(machineForPasses(S, TT));
    if (!Machine)
      return std::nullopt;
    return (*Machine)->createDataLayout().getStringRepresentation();
  };

  Owned &Own = *S.Own;
  if (isBitcode(Bytes.bytes_begin(), Bytes.bytes_end())) {
    if (std::string Producer = newerProducer(MemoryBufferRef(Bytes, Name)); !Producer.empty())
      return Error.fail("this bitcode comes from a newer LLVM (" + Producer +
                        "), and passdag reads that of LLVM " + Twine(LLVM_VERSION_MAJOR) +
                        " and earlier; make it with an older compiler");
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
    return Error.fail(Fault.getMessage() + hintOfNewerClang(Bytes));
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
  S->IsRetargeted = !Override.empty() && Triple(Override).getArch() != M.getTargetTriple().getArch();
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
