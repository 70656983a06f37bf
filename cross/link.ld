/* Added to the linker's own layout. A panic aborts, so nothing ever reads an unwind table. */
SECTIONS {
  /DISCARD/ : { *(.eh_frame .eh_frame_hdr .ARM.exidx* .ARM.extab* .gcc_except_table* .comment .pdr) }
} INSERT AFTER .bss;

/* All small variables share one page: they start on a boundary, and the two large buffers go last. */
SECTIONS {
  .data : ALIGN(4096) { *(.data .data.*) }
} INSERT BEFORE .bss;
SECTIONS {
  .buffers (NOLOAD) : { *(.bss.*4SINK*) *(.bss.*7STRINGS*) }
} INSERT AFTER .bss;

/* The kernel maps a program 64 KiB at a time. Code that only the runner's children and the
   commands use lies apart, so that the runner does not keep it resident. */
SECTIONS {
  .text.aside : ALIGN(16) {
    *(.text.*4rota6import* .text.*4rota7install* .text.*4rota5queue* .text.*saphyr_parser*
      .text.*cron_parser* .text.*redis_protocol* .text.*serde_json* .text.*strsim* .text.*humantime*
      .text.*4rota3cli5check* .text.*4rota3cli4plan* .text.*4rota3cli4next* .text.*4rota3cli6status*
      .text.*4rota3cli5steer* .text.*4rota3cli5queue*
      .text.*4rota6config4yaml* .text.*4rota6config3job* .text.*4rota6config4file* .text.*4rota6config6values*)
  }
} INSERT AFTER .text;
