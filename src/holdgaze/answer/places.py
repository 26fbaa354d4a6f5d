"""From an adjective to its place, so that "a Swiss breed" supports "Switzerland"."""

# No rule will do: it would take Nigerian to Niger, and Christian to Christy.
_WITH_N = (
    "africa america asia eurasia australia austria india indonesia russia bulgaria romania croatia "
    "serbia siberia scandinavia california nigeria kenya ethiopia tanzania korea mongolia malaysia "
    "cuba colombia bolivia venezuela syria arabia persia tasmania alaska"
)
_OTHERS = (
    "belgian:belgium brazilian:brazil british:britain canadian:canada chilean:chile chinese:china "
    "danish:denmark dutch:netherlands egyptian:egypt english:england european:europe "
    "finnish:finland french:france german:germany greek:greece hungarian:hungary iranian:iran "
    "iraqi:iraq irish:ireland israeli:israel italian:italy japanese:japan mexican:mexico "
    "moroccan:morocco norwegian:norway pakistani:pakistan peruvian:peru polish:poland "
    "portuguese:portugal scottish:scotland spanish:spain swedish:sweden swiss:switzerland "
    "thai:thailand tibetan:tibet turkish:turkey ukrainian:ukraine vietnamese:vietnam welsh:wales"
)
PLACES = {f"{place}n": place for place in _WITH_N.split()} | dict(
    pair.split(":") for pair in _OTHERS.split()
)
