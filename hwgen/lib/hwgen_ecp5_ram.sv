// An ECP5 block RAM with its output register: found is the word at read, two cycles later.
// Yosys never uses that register by itself, and the block is slow without it.
module hwgen_ecp5_ram #(
    parameter int WIDTH = 18,  // with 1,024 words, or 36 with 512
    parameter logic [20479:0] INIT = '0,  // 18 bits in every 20
    localparam int ADDRESS = WIDTH == 36 ? 9 : 10
) (
    input  logic               clk,
    input  logic               rst,
    input  logic               enable,
    input  logic               write,
    input  logic [ADDRESS-1:0] to,
    input  logic [  WIDTH-1:0] word,
    input  logic [ADDRESS-1:0] read,
    output logic [  WIDTH-1:0] found
);
  wire writes = enable & write & ~rst;
`ifdef SYNTHESIS
  // Port A writes, with byte enables below its address. Port B reads. At 36 bits, each also has the
  // data pins of the other.
  wire [13:0] a = WIDTH == 36 ? {to, 1'b0, 4'hf} : {to, 4'h3};
  wire [13:0] b = {read, {14 - ADDRESS{1'b0}}};
  wire [35:0] d = 36'(word);
  wire [17:0] da = d[17:0], db = d[35:18], qa, qb;
  assign found = WIDTH == 36 ? {qb, qa} : qb;

  DP16KD #(
      .INITVAL_00(INIT[320*0+:320]), .INITVAL_01(INIT[320*1+:320]), .INITVAL_02(INIT[320*2+:320]),
      .INITVAL_03(INIT[320*3+:320]), .INITVAL_04(INIT[320*4+:320]), .INITVAL_05(INIT[320*5+:320]),
      .INITVAL_06(INIT[320*6+:320]), .INITVAL_07(INIT[320*7+:320]), .INITVAL_08(INIT[320*8+:320]),
      .INITVAL_09(INIT[320*9+:320]), .INITVAL_0A(INIT[320*10+:320]), .INITVAL_0B(INIT[320*11+:320]),
      .INITVAL_0C(INIT[320*12+:320]), .INITVAL_0D(INIT[320*13+:320]), .INITVAL_0E(INIT[320*14+:320]),
      .INITVAL_0F(INIT[320*15+:320]), .INITVAL_10(INIT[320*16+:320]), .INITVAL_11(INIT[320*17+:320]),
      .INITVAL_12(INIT[320*18+:320]), .INITVAL_13(INIT[320*19+:320]), .INITVAL_14(INIT[320*20+:320]),
      .INITVAL_15(INIT[320*21+:320]), .INITVAL_16(INIT[320*22+:320]), .INITVAL_17(INIT[320*23+:320]),
      .INITVAL_18(INIT[320*24+:320]), .INITVAL_19(INIT[320*25+:320]), .INITVAL_1A(INIT[320*26+:320]),
      .INITVAL_1B(INIT[320*27+:320]), .INITVAL_1C(INIT[320*28+:320]), .INITVAL_1D(INIT[320*29+:320]),
      .INITVAL_1E(INIT[320*30+:320]), .INITVAL_1F(INIT[320*31+:320]), .INITVAL_20(INIT[320*32+:320]),
      .INITVAL_21(INIT[320*33+:320]), .INITVAL_22(INIT[320*34+:320]), .INITVAL_23(INIT[320*35+:320]),
      .INITVAL_24(INIT[320*36+:320]), .INITVAL_25(INIT[320*37+:320]), .INITVAL_26(INIT[320*38+:320]),
      .INITVAL_27(INIT[320*39+:320]), .INITVAL_28(INIT[320*40+:320]), .INITVAL_29(INIT[320*41+:320]),
      .INITVAL_2A(INIT[320*42+:320]), .INITVAL_2B(INIT[320*43+:320]), .INITVAL_2C(INIT[320*44+:320]),
      .INITVAL_2D(INIT[320*45+:320]), .INITVAL_2E(INIT[320*46+:320]), .INITVAL_2F(INIT[320*47+:320]),
      .INITVAL_30(INIT[320*48+:320]), .INITVAL_31(INIT[320*49+:320]), .INITVAL_32(INIT[320*50+:320]),
      .INITVAL_33(INIT[320*51+:320]), .INITVAL_34(INIT[320*52+:320]), .INITVAL_35(INIT[320*53+:320]),
      .INITVAL_36(INIT[320*54+:320]), .INITVAL_37(INIT[320*55+:320]), .INITVAL_38(INIT[320*56+:320]),
      .INITVAL_39(INIT[320*57+:320]), .INITVAL_3A(INIT[320*58+:320]), .INITVAL_3B(INIT[320*59+:320]),
      .INITVAL_3C(INIT[320*60+:320]), .INITVAL_3D(INIT[320*61+:320]), .INITVAL_3E(INIT[320*62+:320]),
      .INITVAL_3F(INIT[320*63+:320]),
      .DATA_WIDTH_A(WIDTH), .DATA_WIDTH_B(WIDTH), .REGMODE_A("OUTREG"), .REGMODE_B("OUTREG"),
      .RESETMODE("SYNC"), .ASYNC_RESET_RELEASE("SYNC"), .CSDECODE_A("0b000"), .CSDECODE_B("0b000"),
      .CLKAMUX("CLKA"), .CLKBMUX("CLKB"), .GSR("AUTO")
  ) block (
      .ADA0(a[0]), .ADA1(a[1]), .ADA2(a[2]), .ADA3(a[3]), .ADA4(a[4]),
      .ADA5(a[5]), .ADA6(a[6]), .ADA7(a[7]), .ADA8(a[8]), .ADA9(a[9]),
      .ADA10(a[10]), .ADA11(a[11]), .ADA12(a[12]), .ADA13(a[13]),
      .ADB0(b[0]), .ADB1(b[1]), .ADB2(b[2]), .ADB3(b[3]), .ADB4(b[4]),
      .ADB5(b[5]), .ADB6(b[6]), .ADB7(b[7]), .ADB8(b[8]), .ADB9(b[9]),
      .ADB10(b[10]), .ADB11(b[11]), .ADB12(b[12]), .ADB13(b[13]),
      .DIA0(da[0]), .DIA1(da[1]), .DIA2(da[2]), .DIA3(da[3]), .DIA4(da[4]),
      .DIA5(da[5]), .DIA6(da[6]), .DIA7(da[7]), .DIA8(da[8]), .DIA9(da[9]),
      .DIA10(da[10]), .DIA11(da[11]), .DIA12(da[12]), .DIA13(da[13]), .DIA14(da[14]),
      .DIA15(da[15]), .DIA16(da[16]), .DIA17(da[17]),
      .DIB0(db[0]), .DIB1(db[1]), .DIB2(db[2]), .DIB3(db[3]), .DIB4(db[4]),
      .DIB5(db[5]), .DIB6(db[6]), .DIB7(db[7]), .DIB8(db[8]), .DIB9(db[9]),
      .DIB10(db[10]), .DIB11(db[11]), .DIB12(db[12]), .DIB13(db[13]), .DIB14(db[14]),
      .DIB15(db[15]), .DIB16(db[16]), .DIB17(db[17]),
      .DOA0(qa[0]), .DOA1(qa[1]), .DOA2(qa[2]), .DOA3(qa[3]), .DOA4(qa[4]),
      .DOA5(qa[5]), .DOA6(qa[6]), .DOA7(qa[7]), .DOA8(qa[8]), .DOA9(qa[9]),
      .DOA10(qa[10]), .DOA11(qa[11]), .DOA12(qa[12]), .DOA13(qa[13]), .DOA14(qa[14]),
      .DOA15(qa[15]), .DOA16(qa[16]), .DOA17(qa[17]),
      .DOB0(qb[0]), .DOB1(qb[1]), .DOB2(qb[2]), .DOB3(qb[3]), .DOB4(qb[4]),
      .DOB5(qb[5]), .DOB6(qb[6]), .DOB7(qb[7]), .DOB8(qb[8]), .DOB9(qb[9]),
      .DOB10(qb[10]), .DOB11(qb[11]), .DOB12(qb[12]), .DOB13(qb[13]), .DOB14(qb[14]),
      .DOB15(qb[15]), .DOB16(qb[16]), .DOB17(qb[17]),
      .CSA0(1'b0), .CSA1(1'b0), .CSA2(1'b0), .CSB0(1'b0), .CSB1(1'b0), .CSB2(1'b0),
      .CLKA(clk), .CEA(writes), .OCEA(enable), .WEA(1'b1), .RSTA(rst),
      .CLKB(clk), .CEB(enable), .OCEB(enable), .WEB(1'b0), .RSTB(rst)
  );
`else
  logic [WIDTH-1:0] words[1 << ADDRESS];
  logic [WIDTH-1:0] early;

  initial begin
    for (int i = 0; i < 1 << ADDRESS; i++)
      for (int j = 0; j < WIDTH / 18; j++) words[i][18*j+:18] = INIT[20*(WIDTH/18*i+j)+:18];
    early = '0;
    found = '0;
  end

  always @(posedge clk) begin
    if (writes) words[to] <= word;
    if (rst | enable) begin
      early <= rst ? '0 : words[read];
      found <= rst ? '0 : early;
    end
  end
`endif
endmodule
