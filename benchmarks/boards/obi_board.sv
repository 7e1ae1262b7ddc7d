// Ibex or CV32E40P with 4 KiB of RAM, a seed to read and a result to write.
module board #(parameter IMAGE = "program32.hex") (
    input clk, rst_n,
    input [31:0] seed,
    input [1:0] stall,
    output logic [31:0] result = 0,
    output instr_req, data_req, data_we, asleep,
    output [31:0] instr_addr, data_addr, data_wdata,
    output [3:0] data_be
);
  logic [31:0] ram[1024], instr_rdata = 0, data_rdata = 0;
  logic instr_rvalid = 0, data_rvalid = 0;
  wire instr_gnt = instr_req & !stall[0], data_gnt = data_req & !stall[1];
  initial $readmemh(IMAGE, ram);

  always @(posedge clk) begin
    instr_rvalid <= instr_gnt & rst_n;
    data_rvalid <= data_gnt & rst_n;
    instr_rdata <= ram[instr_addr[11:2]];
    data_rdata <= data_addr[31] ? ram[data_addr[11:2]] : seed;
    if (data_gnt & data_we & rst_n) begin
      if (!data_addr[31]) result <= data_wdata;
      else for (int i = 0; i < 4; i++) if (data_be[i]) ram[data_addr[11:2]][8*i+:8] <= data_wdata[8*i+:8];
    end
  end

`define BUSES \
    .clk_i(clk), .rst_ni(rst_n), .hart_id_i('0), .debug_req_i('0), .core_sleep_o(asleep), \
    .instr_req_o(instr_req), .instr_gnt_i(instr_gnt), .instr_rvalid_i(instr_rvalid), \
    .instr_addr_o(instr_addr), .instr_rdata_i(instr_rdata), \
    .data_req_o(data_req), .data_gnt_i(data_gnt), .data_rvalid_i(data_rvalid), .data_we_o(data_we), \
    .data_be_o(data_be), .data_addr_o(data_addr), .data_wdata_o(data_wdata), .data_rdata_i(data_rdata)

`ifdef IBEX
  ibex_top core (
      `BUSES, .boot_addr_i(32'h8000_0000), .fetch_enable_i(ibex_pkg::IbexMuBiOn),
      .test_en_i('0), .scan_rst_ni('1), .ram_cfg_i('0),
      .instr_rdata_intg_i('0), .instr_err_i('0), .data_rdata_intg_i('0), .data_err_i('0),
      .irq_software_i('0), .irq_timer_i('0), .irq_external_i('0), .irq_fast_i('0), .irq_nm_i('0),
      .scramble_key_valid_i('0), .scramble_key_i('0), .scramble_nonce_i('0)
  );
`else
  cv32e40p_top core (
      `BUSES, .boot_addr_i(32'h8000_0080), .fetch_enable_i('1),
      .pulp_clock_en_i('1), .scan_cg_en_i('0), .irq_i('0),
      .mtvec_addr_i('0), .dm_halt_addr_i('0), .dm_exception_addr_i('0)
  );
`endif
endmodule
