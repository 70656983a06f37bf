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
