/* Moves the code that a controller seldom runs out from between the code that it does run.

   Linux maps 64 KiB of a program around each page that is touched. While the two kinds lie mixed,
   nearly all of the binary counts as the controller's memory. Each pattern is part of a function's
   mangled name, in which a module is either `4name` or `..name..`. The first that matches counts,
   and one that matches nothing does no harm. */
SECTIONS {
  /* What the patterns below would take, though every start runs it. */
  .text.start : {
    *(.text.*3cli4main* .text.*3cli8dispatch* .text.*cli..Command* .text.*cli..Cli* .text.*3cli3run*)
    *(.text.*3cli6daemon* .text.*cli..daemon..* .text.*5audit11enforcement* .text.*5audit6bypass*)
    *(.text.*5kinds4file* .text.*kinds..file..*)
  }
  .text.commands : {
    *(.text.*csr_warden7kubelet* .text.*csr_warden..kubelet..*)
    *(.text.*csr_warden5audit* .text.*csr_warden..audit..*)
    *(.text.*csr_warden6enroll* .text.*csr_warden..enroll..*)
    *(.text.*csr_warden3cli* .text.*csr_warden..cli..*)
    *(.text.*schemars* .text.*clap_complete* .text.*tpm2_protocol* .text.*annotate_snippets*)
    *(.text.*persistent_volume* .text.*access_review* .text.*7cluster4dump* .text.*7cluster7Objects*)
    *(.text.*7sources6gather* .text.*4text8document*)
  }
  /* What only some policies need, each kind together. */
  .text.optional : {
    *(.text.*aws_config* .text.*aws_smithy* .text.*aws_sdk* .text.*aws_runtime* .text.*aws_sigv4*)
    *(.text.*aws_types* .text.*aws_credential* .text.*quick_xml* .text.*_ZN2h2* .text.*h2..*)
    *(.text.*xmlparser* .text.*regex_lite* .text.*_ZN4sha2*)
    *(.text.*reqwest* .text.*struson* .text.*sources3api* .text.*sources..api..* .text.*_ZN3url*)
    *(.text.*sources5kinds* .text.*sources..kinds..* .text.*sources7objects* .text.*sources6shared*)
    *(.text.*4oidc* .text.*exec_plugin* .text.*ExecCredential* .text.*ExecConfig* .text.*connect..proxy*)
    *(.text.*VariantDecoder* .text.*biguint*)
    *(.text.*regex_automata* .text.*regex_syntax* .text.*aho_corasick*)
    *(.text.*jsonpath* .text.*json_path* .text.*pest*)
    *(.text.*hickory* .text.*moka* .text.*idna* .text.*icu_*)
    *(.text.*controller3hub* .text.*controller..hub..* .text.*kube_runtime* .text.*secret_kubeconfig*)
    *(.text.*controller7webhook* .text.*rustls6server* .text.*rustls..server..* .text.*rcgen* .text.*yasna*)
  }
  /* For errors and panics. */
  .text.failures : {
    *(.text.*core..fmt..Debug* .text.*backtrace_rs* .text.*gimli* .text.*addr2line* .text.*rustc_demangle*)
    *(.text.*8findings8Findings6refuse* .text.*8decision6faults* .text.*miniz_oxide* .text.*LocationDeser*)
  }
  /* There is a copy of these for each type, and few of the copies run. */
  .text.seldom : {
    *(.text.*core5slice4sort6stable9quicksort* .text.*core5slice4sort8unstable9quicksort*)
    *(.text.*core5slice4sort6stable5drift*)
    *(.text.*core5slice4sort*)
    *(.text.*btree6remove* .text.*btree3fix* .text.*BalancingContext*)
    *(.text.unlikely.*)
  }
} INSERT AFTER .text;
