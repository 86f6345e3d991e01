"""The decimals of each ISO 4217 currency.

Stored totals are whole minor units, which these numbers give their meaning. So the list is our
own, and not a library's: add to it, but never remove a code or change its decimals. Gold, test
codes and the like have no minor unit, so nothing can be priced in them.
"""

_IN_USE = {
    0: """
        BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF
    """,
    2: """
        AED AFN ALL AMD AOA ARS AUD AWG AZN BAM BBD BDT BMD BND BOB BOV BRL BSD BTN BWP BYN BZD
        CAD CDF CHE CHF CHW CNY COP COU CRC CUP CVE CZK DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP
        GEL GHS GIP GMD GTQ GYD HKD HNL HTG HUF IDR ILS INR IRR JMD KES KGS KHR KPW KYD KZT LAK
        LBP LKR LRD LSL MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MXV MYR MZN NAD NGN NIO
        NOK NPR NZD PAB PEN PGK PHP PKR PLN QAR RON RSD RUB SAR SBD SCR SDG SEK SGD SHP SLE SOS
        SRD SSP STN SVC SYP SZL THB TJS TMT TOP TRY TTD TWD TZS UAH USD USN UYU UZS VED VES WST
        XAD XCD XCG YER ZAR ZMW ZWG
    """,
    3: """
        BHD IQD JOD KWD LYD OMR TND
    """,
    4: """
        CLF UYW
    """,
}
_WITHDRAWN = {
    0: """
        ADP BEF BYB BYR ESP GRD ITL LUF MGF PTE ROL TPE TRL
    """,
    2: """
        AFA ALK ANG AOK AON AOR ARA ARP ATS AZM BAD BEC BEL BGL BGN BOP BRB BRC BRE BRN BRR BUK
        CSD CSK CUC CYP DDM DEM ECS ECV EEK ESA ESB FIM FRF GEK GHC GNS GQE GWE GWP HRD HRK IEP
        ILP ISJ LTL LTT LUC LUL LVL LVR MAF MLF MRO MTL MTP MVP MXP MZE MZM NIC NLG PEI PES PLZ
        RHD RUR SDD SDP SIT SKK SLL SRG STD SUR TJR TMM UAK UGS USS UYP VEB VEF XEU YDD YUD YUM
        YUN ZAL ZMK ZRN ZRZ ZWD ZWL ZWR
    """,
}


def _by_code(table: dict[int, str]) -> dict[str, int]:
    return {code: places for places, codes in table.items() for code in codes.split()}


WITHDRAWN_CURRENCIES = _by_code(_WITHDRAWN)
CURRENCY_PLACES = _by_code(_IN_USE) | WITHDRAWN_CURRENCIES
