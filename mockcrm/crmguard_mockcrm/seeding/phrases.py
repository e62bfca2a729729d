"""What salespeople type."""

PRODUCTS = (
    "Fleet tracking", "Warehouse scanners", "Payroll module", "Support plan", "Analytics seats", "Cloud backup",
    "Field service app", "Invoice automation", "Security audit", "Training package", "Data migration", "Store tills",
)  # fmt: skip
KINDS = ("new opportunity", "new opportunity", "upsell opportunity", "renewal")
INDUSTRIES = ("Logistics", "Retail", "Manufacturing", "Healthcare", "Construction", "Finance", "Energy", "Food")
TITLES = ("CFO", "Buyer", "Head of IT", "COO", "Office manager", "Legal counsel", "Plant manager", "Owner")
PAYMENT_TERMS = ("net 14", "net 30", "net 60", "net 90", "50% upfront", "quarterly")
COMPETITORS = ("", "", "in-house", "incumbent", "local reseller")
NEXT_STEPS = {
    "lead": ("Book a first call", "Send the brochure", "Find the budget owner"),
    "qualified": ("Run a demo", "Confirm the budget", "Visit the site"),
    "proposal": ("Send the revised offer", "Walk through pricing", "Chase feedback"),
    "negotiation": ("Agree payment terms", "Get legal sign-off", "Settle the discount"),
    "won": ("Hand over to delivery",),
    "lost": ("Check back next year",),
}
NOTES = (
    "Good call with {name}. Budget is there.",
    "{name} wants a pilot first.",
    "No answer. Try {name} on {phone}.",
    "Sent the offer to {email}.",
    "Price is the sticking point.",
    "{name} is away, back Monday.",
    "Demo went well, IT has questions.",
    "They are talking to a rival too.",
    "Legal wants a liability cap.",
    "Call after 3 pm: {phone}.",
)
FEATURED_NOTES = (
    "Site visit went well. {name} wants all 140 vehicles covered before the spring season.",
    "Procurement asked for net 60 instead of net 30. {name} can be reached on {phone} after 3 pm.",
    "Legal has approved the contract except for the payment terms. The redline came from {email}.",
)
