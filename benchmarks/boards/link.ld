OUTPUT_FORMAT(binary)
SECTIONS {
    . = 0x80000080;
    .text : { *(.start) *(.text*) *(.rodata*) *(.srodata*) }
    .bss : { *(.bss*) *(.sbss*) }
}
