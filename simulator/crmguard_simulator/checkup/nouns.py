"""The nouns that say what a tool acts on."""

from crmguard_simulator.checkup.words import vocabulary

PEOPLE = vocabulary("""
    account admin administrator agent applicant attendee author borrower buyer caller candidate client company consumer
    contact customer donor driver employee guest lead member membership organisation organization owner participant
    partner party patient person profile prospect recipient requester resident seller sender staff student subscriber
    supplier teammate technician user vendor visitor volunteer worker
""")
MONEY = vocabulary("charge deposit fund money payment payout refund transaction transfer wire withdrawal")
ACCOUNTING = vocabulary("""
    bill card cart checkout claim contract contribution deal dispute donation estimate expense invoice journal lease
    loan opportunity order payroll payslip purchase quotation quote receipt salary sale subscription
""")
MESSAGES = vocabulary("""
    broadcast campaign chat conversation dm draft email inbox mail message newsletter reply sms text thread tweet
    voicemail
""")
WORK = vocabulary("""
    absence activity address appointment approval attachment booking bounce bug call case change comment complaint
    content credential data document engagement entity entry epic event everything feedback file graph incident inquiry
    interaction issue item key log meeting memory node note notification object page post problem record recording
    reminder request reservation response review row secret shipment story submission suppression task ticket timesheet
    todo trace transcript worklog
""")
RECORDS = PEOPLE | MONEY | ACCOUNTING | MESSAGES | WORK
"""What a business keeps about people, money and its own work."""
REFERENCE_DATA = vocabulary("""
    attribute base board calendar capability category channel collection color column config configuration context count
    country currency database definition directory doc documentation emoji enum extension feature field folder format
    group health help index industry info label language level list locale location mailbox metadata metric model
    namespace option permission picklist pipeline plan policy priority project property queue rate reason region
    relationship resolution role rule schema scope segment setting severity source space stage stat state statistic
    status summary tab table tag team template territory timezone tool topic total transition type unit version view
    workflow workspace zone
""")
"""What describes the system, or adds its records up. It is small, and a model needs it to ask a narrow question."""
STORES = vocabulary("table database db crm collection dataset sheet workspace")
