// CVA6 with 4 KiB of RAM, a seed to read and a result to write.
module board #(parameter IMAGE = "program64.hex") (
    input clk, rst_n,
    input [31:0] seed,
    input [1:0] stall,
    output logic [31:0] result = 0,
    output ariane_axi::req_t request
);
  ariane_axi::resp_t response;
  ariane_axi::ar_chan_t read = 0;
  ariane_axi::aw_chan_t write = 0;
  logic reading = 0, writing = 0, answering = 0;
  logic [63:0] ram[512];
  initial $readmemh(IMAGE, ram);

  always_comb begin
    response = '0;
    response.ar_ready = !reading & !stall[0];
    response.aw_ready = !writing & !answering & !stall[1];
    response.w_ready = writing;
    response.b_valid = answering;
    response.b.id = write.id;
    response.r_valid = reading;
    response.r.id = read.id;
    response.r.last = read.len == 0;
    response.r.data = read.addr[31] ? ram[read.addr[11:3]] : {2{seed}};
  end

  always @(posedge clk) begin
    if (request.ar_valid & response.ar_ready) {reading, read} <= {1'b1, request.ar};
    if (request.aw_valid & response.aw_ready) {writing, write} <= {1'b1, request.aw};
    if (reading & request.r_ready) begin
      reading <= read.len != 0;
      read.len <= read.len - 1;
      read.addr <= read.addr + 8;
    end
    if (writing & request.w_valid) begin
      {writing, answering} <= {!request.w.last, request.w.last};
      write.addr <= write.addr + 8;
      if (!write.addr[31]) result <= request.w.data[31:0];
      else for (int i = 0; i < 8; i++)
        if (request.w.strb[i]) ram[write.addr[11:3]][8*i+:8] <= request.w.data[8*i+:8];
    end
    if (answering & request.b_ready) answering <= 0;
    if (!rst_n) {reading, writing, answering} <= 0;
  end

  cva6 core (
      .clk_i(clk), .rst_ni(rst_n), .boot_addr_i('h8000_0080), .hart_id_i('0),
      .irq_i('0), .ipi_i('0), .time_irq_i('0), .debug_req_i('0),
      .cvxif_req_o(), .cvxif_resp_i('0), .axi_req_o(request), .axi_resp_i(response)
  );
endmodule
