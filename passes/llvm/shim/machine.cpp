// Makes target machines: the one that passes see, and the one that generates code.
#include "shim.h"

#include "llvm/CodeGen/CommandFlags.h"
#include "llvm/IR/AutoUpgrade.h"
#include "llvm/IR/TypeFinder.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"

namespace passdag {
namespace {

// All that a target machine is made from, starting with what the user and LLVM's options say.
struct MachineSettings {
  MachineSettings(const Session &S, const Triple &TT)
      : TT(TT), Cpu(S.Cpu), Features(S.Features),
        Options(codegen::InitTargetOptionsFromCodeGenFlags(TT)),
        Relocation(S.Relocation ? S.Relocation : codegen::getExplicitRelocModel()),
        Model(codegen::getExplicitCodeModel()), Level(std::max(S.Level, 0)) {
    Options.FunctionSections |= S.FunctionSections;
    Options.DataSections |= S.DataSections;
  }

  Expected<std::unique_ptr<TargetMachine>> create() {
    std::string Message;
    const Target *T = TargetRegistry::lookupTarget(codegen::getMArch(), TT, Message);
    if (!T)
      return createStringError("this LLVM has no target for `" + TT.str() + "`");
    std::unique_ptr<MCSubtargetInfo> Generic(T->createMCSubtargetInfo(TT, "", ""));
    if (!Cpu.empty() && Generic && !Generic->isCPUStringValid(Cpu))
      return createStringError("`" + Cpu + "` is not a CPU of the target `" + TT.str() + "`");
    if (Cpu.empty() && Generic && Generic->isCPUStringValid(CpuOfModule))
      Cpu = CpuOfModule;
    bool IsForArm = Relocation == Reloc::ROPI || Relocation == Reloc::RWPI ||
                    Relocation == Reloc::ROPI_RWPI;
    if (IsForArm && !((TT.isARM() || TT.isThumb()) && TT.isOSBinFormatELF()))
      return createStringError("the relocation models `ropi` and `rwpi` are for 32-bit Arm, and "
                               "the target is `" + TT.str() + "`");
    std::unique_ptr<TargetMachine> Machine(T->createTargetMachine(
        TT, Cpu, Features, Options, Relocation, Model, CodeGenOptLevel(Level)));
    if (!Machine)
      return createStringError("this LLVM cannot generate code for `" + TT.str() + "`");
    return Machine;
  }

  Triple TT;
  std::string Cpu, CpuOfModule, Features;
  TargetOptions Options;
  std::optional<Reloc::Model> Relocation;
  std::optional<CodeModel::Model> Model;
  int Level;
};

// A module records that it is position-independent, but not that it is static. Without a record,
// the code is what the target's usual linker expects.
Reloc::Model relocationOf(const Module &M) {
  if (M.getModuleFlag("PIC Level"))
    return M.getPICLevel() == PICLevel::NotPIC ? Reloc::Static : Reloc::PIC_;
  const Triple &TT = M.getTargetTriple();
  bool IsBareMetal = TT.getOS() == Triple::UnknownOS || TT.getOS() == Triple::RTEMS;
  // The kernel's code model has no position-independent form.
  bool IsStatic = IsBareMetal || TT.isWasm() || M.getCodeModel() == CodeModel::Kernel;
  return IsStatic ? Reloc::Static : Reloc::PIC_;
}

// A personality routine understands the tables of one way of unwinding, and its name says which.
ExceptionHandling exceptionModelOf(const Module &M) {
  for (const Function &F : M) {
    if (F.getName() == "llvm.wasm.throw" && !F.use_empty())
      return ExceptionHandling::Wasm;
    StringRef Name = F.hasPersonalityFn() ? F.getPersonalityFn()->stripPointerCasts()->getName() : "";
    if (Name == "__gxx_wasm_personality_v0")
      return ExceptionHandling::Wasm;
    if (Name.ends_with("_personality_sj0"))
      return ExceptionHandling::SjLj;
    if (Name.ends_with("_personality_seh0"))
      return ExceptionHandling::WinEH;
  }
  return ExceptionHandling::None;
}

// A front end records the CPU and its features only in functions, but assembly at file level, the
// object's header and its build attributes take them from the machine. So the machine gets what all
// functions agree on. A local function without any, such as a sanitizer's, has no say.
void takeCommonSubtarget(const Module &M, MachineSettings &Settings) {
  bool HasBodies = any_of(M, [](const Function &F) { return !F.isDeclaration(); });
  std::optional<StringRef> Cpu;
  SmallVector<StringRef> Features;
  SmallPtrSet<const char *, 4> SeenLists;
  for (const Function &F : M) {
    StringRef OwnCpu = F.getFnAttribute("target-cpu").getValueAsString();
    StringRef OwnList = F.getFnAttribute("target-features").getValueAsString();
    bool IsSilent = OwnCpu.empty() && OwnList.empty();
    if (F.isDeclaration() ? HasBodies || IsSilent : IsSilent && F.isDiscardableIfUnused())
      continue;
    // Equal attributes share their text, and a list can have hundreds of features.
    if (SeenLists.insert(OwnList.data()).second) {
      SmallVector<StringRef> Own;
      OwnList.split(Own, ',', -1, false);
      if (!Cpu)
        Features = Own;
      erase_if(Features, [&](StringRef Feature) { return !is_contained(Own, Feature); });
    }
    Cpu = Cpu.value_or(OwnCpu) == OwnCpu ? OwnCpu : "";
  }
  Settings.CpuOfModule = Cpu.value_or("");
  std::string Chosen = Settings.Features;
  if (!Chosen.empty())
    Features.push_back(Chosen);
  Settings.Features = join(Features, ",");
}

void takeAbi(const Module &M, MachineSettings &Settings) {
  std::string &Abi = Settings.Options.MCOptions.ABIName;
  if (Abi.empty())
    Abi = const_cast<Module &>(M).getTargetABIFromMD();
  // These targets ignore an ABI whose registers the machine lacks, as in a module of data alone.
  if (!(Settings.TT.isRISCV() || Settings.TT.isLoongArch()) || Abi.empty())
    return;
  if (char Needed = Abi.back(); Needed == 'f' || Needed == 'd')
    Settings.Features += (Twine(Settings.Features.empty() ? "+" : ",+") + Twine(Needed)).str();
}

// Whether the size or the offsets of a structure in `M` would differ under `Other`.
bool movesMembers(const Module &M, const DataLayout &Other) {
  TypeFinder Structures;
  Structures.run(M, false);
  for (StructType *Structure : Structures) {
    if (!Structure->isSized())
      continue;
    const StructLayout *Old = M.getDataLayout().getStructLayout(Structure);
    const StructLayout *New = Other.getStructLayout(Structure);
    if (Old->getSizeInBytes() != New->getSizeInBytes() ||
        Old->getMemberOffsets() != New->getMemberOffsets())
      return true;
  }
  return false;
}

bool isOlderForm(const Module &M, const DataLayout &Current) {
  auto Upgraded = expectedToOptional(
      DataLayout::parse(UpgradeDataLayoutString(M.getDataLayoutStr(), M.getTargetTriple().str())));
  return Upgraded && *Upgraded == Current;
}

} // namespace

// This is the machine that `opt` would make, since its settings change the IR that passes produce.
Expected<std::unique_ptr<TargetMachine>> machineForPasses(const Session &S, const Triple &TT) {
  return MachineSettings(S, TT).create();
}

// Whatever neither the user nor LLVM's options settle follows the module.
Expected<std::unique_ptr<TargetMachine>> machineForCode(const Session &S, const Module &M) {
  MachineSettings Settings(S, M.getTargetTriple());
  if (S.Level < 0)
    Settings.Level = 2;
  if (!Settings.Relocation)
    Settings.Relocation = relocationOf(M);
  if (!Settings.Model)
    Settings.Model = M.getCodeModel();
  if (Settings.Options.ExceptionModel == ExceptionHandling::None)
    Settings.Options.ExceptionModel = exceptionModelOf(M);
  // An x86 object records no CPU, and its assembler takes every instruction.
  if (!Settings.TT.isX86())
    takeCommonSubtarget(M, Settings);
  takeAbi(M, Settings);
  Settings.Options.MCOptions.AsmVerbose = true;
  Settings.Options.MCOptions.MCUseDwarfDirectory = MCTargetOptions::DefaultDwarfDirectory;

  auto Machine = Settings.create();
  auto Threshold = codegen::getExplicitLargeDataThreshold();
  if (Machine && (Threshold || M.getLargeDataThreshold()))
    (*Machine)->setLargeDataThreshold(Threshold ? *Threshold : *M.getLargeDataThreshold());
  return Machine;
}

// Passes turn a structure's layout into plain offsets. So where the current form of an older data
// layout moves a member, it must come before any pass. Otherwise the layout stays, as in `opt`.
void checkLayout(Session &S, const TargetMachine &Machine) {
  DataLayout Current = Machine.createDataLayout();
  if (S.M->getDataLayout() == Current || !movesMembers(*S.M, Current))
    return;
  if (isOlderForm(*S.M, Current))
    S.M->setDataLayout(Current);
  else
    S.HasForeignLayout = true;
}

// Gives `M` the machine's data layout, as `llc` does, unless that would make its code wrong.
Error adoptLayout(const Session &S, Module &M, const TargetMachine &Machine) {
  DataLayout Current = Machine.createDataLayout();
  const DataLayout &Own = M.getDataLayout();
  if (!M.getDataLayoutStr().empty() && Own != Current) {
    std::string Mismatch = "the module's data layout is not that of the target `" +
                           M.getTargetTriple().str() + "`";
    if (Own.isBigEndian() != Current.isBigEndian() ||
        Own.getPointerSize() != Current.getPointerSize() ||
        (S.IsRetargeted && !isOlderForm(M, Current)))
      return createStringError(Mismatch);
    if (S.EverChanged && S.HasForeignLayout)
      return createStringError(Mismatch + ", and passes have relied on where it puts the members "
                                          "of a structure; remove the line `target datalayout`");
  }
  M.setDataLayout(Current);
  return Error::success();
}

// WebAssembly's back end wants its exception model in one of LLVM's options as well.
extern "C" bool passdag_needs_wasm_exceptions(Session *S) {
  return S->Own && S->M->getTargetTriple().isWasm() &&
         exceptionModelOf(*S->M) == ExceptionHandling::Wasm;
}

// Sets that option, and returns its earlier value.
extern "C" bool passdag_swap_wasm_exceptions(bool Enabled) {
  auto *Option = static_cast<cl::opt<bool> *>(cl::getRegisteredOptions().lookup("wasm-enable-eh"));
  return Option && std::exchange(Option->getValue(), Enabled);
}

} // namespace passdag
