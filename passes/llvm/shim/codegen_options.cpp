// Options of the code generator that a module carries, in its metadata `passdag.codegen`.
//
// LLVM has these only as options of the whole process. So they are set while the module's code is
// generated, and put back afterwards.
#include "shim.h"

#include "llvm/Support/CommandLine.h"
#include <shared_mutex>

namespace passdag {

namespace codegen_options {

constexpr StringLiteral MetadataName = "passdag.codegen";

// Each chooses among correct code sequences, changes no ABI, and is read only by code generation.
// A module can come from anyone, and so may set no other option.
constexpr StringLiteral Allowed[] = {
    "apply-ext-tsp-for-size",
    "consthoist-with-block-frequency",
    "disable-block-placement",
    "disable-lsr",
    "disable-machine-licm",
    "disable-machine-sink",
    "disable-phi-elim-edge-splitting",
    "disable-post-ra",
    "enable-machine-outliner",
    "enable-misched",
    "greedy-reverse-local-assignment",
    "join-globalcopies",
    "join-splitedges",
    "lsr-drop-solution",
    "machine-sink-split",
    "outliner-benefit-threshold",
    "phi-elim-split-all-critical-edges",
    "regalloc-csr-first-time-cost",
    "split-spill-mode",
    "tail-merge-size",
};

cl::Option *find(StringRef Name) {
  return is_contained(Allowed, Name) ? cl::getRegisteredOptions().lookup(Name) : nullptr;
}

// Whether `Setting` would undo a hardening that `M` asks for. On x86 the outliner moves a function's
// `endbr64` away from its entry, and returns without the thunk.
bool undoesHardening(StringRef Setting, const Module &M) {
  return Setting.starts_with("enable-machine-outliner") &&
         (M.getModuleFlag("cf-protection-branch") || M.getModuleFlag("function_return_thunk_extern"));
}

// Code generation holds this for reading, or for writing while its module's options are set.
std::shared_mutex InUse;

// Sets the options of `M` that the user has not set, and returns those.
SmallVector<cl::Option *> apply(const Module &M) {
  SmallVector<cl::Option *> Set;
  for (const MDNode *Node : M.getNamedMetadata(MetadataName)->operands()) {
    auto *Setting = Node->getNumOperands() ? dyn_cast_or_null<MDString>(Node->getOperand(0)) : nullptr;
    auto [Name, Value] = (Setting ? Setting->getString() : "").split('=');
    cl::Option *Option = find(Name);
    if (Option && !Option->getNumOccurrences()) {
      Option->addOccurrence(0, Name, Value);
      Set.push_back(Option);
    }
  }
  return Set;
}

} // namespace codegen_options

// Keeps the options of a module in force for as long as it lives.
class CodegenOptionScope {
public:
  explicit CodegenOptionScope(const Module &M) {
    if (!M.getNamedMetadata(codegen_options::MetadataName)) {
      Reading = std::shared_lock(codegen_options::InUse);
      return;
    }
    Writing = std::unique_lock(codegen_options::InUse);
    Set = codegen_options::apply(M);
  }
  ~CodegenOptionScope() {
    for (cl::Option *Option : Set)
      Option->reset();
  }

private:
  std::shared_lock<std::shared_mutex> Reading;
  std::unique_lock<std::shared_mutex> Writing;
  SmallVector<cl::Option *> Set;
};

// `Settings` is `name=value;name=value`. It replaces the module's earlier ones.
extern "C" bool passdag_set_codegen_options(Session *S, Text Settings, Sink Error) {
  using namespace codegen_options;
  SmallVector<StringRef> Each;
  Settings.ref().split(Each, ';', -1, false);
  for (StringRef Setting : Each)
    if (StringRef Name = Setting.split('=').first; !codegen_options::find(Name))
      return Error.fail("`" + Name + "` is none of the options that a module can carry: " +
                        join(std::begin(Allowed), std::end(Allowed), ", "));
  erase_if(Each, [&](StringRef Setting) { return undoesHardening(Setting, *S->M); });
  LLVMContext &Context = S->M->getContext();
  NamedMDNode *List = S->M->getOrInsertNamedMetadata(MetadataName);
  List->clearOperands();
  for (StringRef Setting : Each)
    List->addOperand(MDNode::get(Context, MDString::get(Context, Setting)));

  // LLVM parses a value only as it sets the option.
  std::unique_lock Writing(InUse);
  for (StringRef Setting : Each) {
    auto [Name, Value] = Setting.split('=');
    cl::Option *Option = codegen_options::find(Name);
    if (Option->getNumOccurrences())
      continue;
    bool IsBad = Option->addOccurrence(0, Name, Value);
    // A host generates the code itself, after its passes, and compiles nothing else.
    if (IsBad || S->Own)
      Option->reset();
    if (IsBad) {
      List->eraseFromParent();
      return Error.fail("`" + Value + "` is no value of `" + Name + "`");
    }
  }
  return true;
}

} // namespace passdag
