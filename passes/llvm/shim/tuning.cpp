// What tuners observe of a module, and what a checkpoint must know of LLVM's cache.
#include "shim.h"

#include "llvm/Analysis/GlobalsModRef.h"
#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/SourceMgr.h"

namespace passdag {

extern "C" uint64_t passdag_instruction_count(Function *F) {
  uint64_t Count = 0;
  for (const BasicBlock &Block : *F)
    Count += Block.size();
  return Count;
}

// `Counts` has `Length` entries, one for each of LLVM's own opcodes.
extern "C" void passdag_count_opcodes(Function *F, uint64_t *Counts, size_t Length) {
  for (const BasicBlock &Block : *F)
    for (const Instruction &I : Block)
      if (I.getOpcode() < Length)
        ++Counts[I.getOpcode()];
}

extern "C" Text passdag_opcode_name(unsigned Opcode) {
  return Text::of(Instruction::getOpcodeName(Opcode));
}

// Text plus data, as `llvm-size` counts them.
extern "C" bool passdag_loaded_size(Text Object, uint64_t *Size, Sink Error) {
  auto File = object::ObjectFile::createObjectFile(MemoryBufferRef(Object.ref(), "object"));
  if (!File)
    return Error.fail(toString(File.takeError()));
  for (const object::SectionRef &Section : (*File)->sections())
    if (Section.isBerkeleyText() || Section.isBerkeleyData())
      *Size += Section.getSize();
  return true;
}

// These two results outlive `invalidate<all>`, and passes act on their presence.
extern "C" bool passdag_has_globals_aa(ModuleAnalysisManager *MAM, Module *M) {
  return MAM && MAM->getCachedResult<GlobalsAA>(*M);
}

extern "C" bool passdag_has_profile_summary(ModuleAnalysisManager *MAM, Module *M) {
  return MAM && MAM->getCachedResult<ProfileSummaryAnalysis>(*M);
}

extern "C" void passdag_require_profile_summary(ModuleAnalysisManager *MAM, Module *M) {
  MAM->getResult<ProfileSummaryAnalysis>(*M);
}

// LLVM's readers reset the attributes of intrinsics, to which passes such as `inferattrs` add.
// So these travel as text, on stand-ins whose names and types mean nothing to a reader.
static const char StandIn[] = "for.";

extern "C" void passdag_write_intrinsics(Module *M, Sink Out) {
  SinkStream Stream(Out);
  for (const Function &F : *M) {
    if (!F.isIntrinsic())
      continue;
    AttributeList List = F.getAttributes();
    Stream << "declare " << List.getRetAttrs().getAsString() << " ptr @\"" << StandIn;
    printEscapedString(F.getName(), Stream);
    Stream << "\"(";
    for (unsigned I = 0; I < F.arg_size(); ++I)
      Stream << (I ? ", ptr " : "ptr ") << List.getParamAttrs(I).getAsString();
    Stream << ") " << List.getFnAttrs().getAsString() << "\n";
  }
}

extern "C" bool passdag_read_intrinsics(Module *M, Text Written, Sink Error) {
  SMDiagnostic Fault;
  auto StandIns = parseText(Written.ref(), "", M->getContext(), Fault, layoutAsGiven);
  if (!StandIns)
    return Error.fail(Fault.getMessage());
  for (const Function &F : *StandIns) {
    StringRef Name = F.getName();
    Function *Intrinsic = Name.consume_front(StandIn) ? M->getFunction(Name) : nullptr;
    if (Intrinsic && Intrinsic->isIntrinsic())
      Intrinsic->setAttributes(F.getAttributes());
  }
  return true;
}

} // namespace passdag
